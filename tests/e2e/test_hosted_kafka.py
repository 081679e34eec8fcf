"""The logins of Amazon MSK and Confluent Cloud, and the least permissions, on a real broker."""

import json
import shutil
import time
from urllib.parse import parse_qsl

import pytest
from confluent_kafka.admin import AclOperation

from harness.hosted_kafka import LASTING, REGION, TEMPORARY, HostedKafka
from harness.http_stub import Stub
from harness.kafka import PASSWORD, USER
from harness.wait import until, until_equal

IAM = "software.amazon.msk.auth.iam"
OAUTH_MODULE = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
MSK = {"sasl.mechanism": "AWS_MSK_IAM", "aws.region": REGION}
SECRETS = (PASSWORD, LASTING.secret_key, TEMPORARY.secret_key, TEMPORARY.token)
ASSUMED = f"""<AssumeRoleResponse><AssumeRoleResult><Credentials>
<AccessKeyId>{TEMPORARY.access_key}</AccessKeyId><SecretAccessKey>{TEMPORARY.secret_key}</SecretAccessKey>
<SessionToken>{TEMPORARY.token}</SessionToken><Expiration>%Y-%m-%dT%H:%M:%SZ</Expiration>
</Credentials></AssumeRoleResult></AssumeRoleResponse>"""
DENIED = (
    b"<ErrorResponse><Error><Code>AccessDenied</Code><Message>not trusted</Message></Error></ErrorResponse>"
)


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    broker = HostedKafka(tmp_path_factory.mktemp("hosted"))
    yield broker
    broker.close()
    shutil.rmtree(broker.folder / "logs")


@pytest.fixture(autouse=True)
def no_ambient_keys(monkeypatch, tmp_path):
    """AWS's chain finds only what a test gives it."""
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN", "PROFILE", "WEB_IDENTITY_TOKEN_FILE",
                 "CONTAINER_CREDENTIALS_RELATIVE_URI", "CONTAINER_CREDENTIALS_FULL_URI"):  # fmt: skip
        monkeypatch.delenv(f"AWS_{name}", raising=False)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))


@pytest.fixture
def topic(kafka):
    name = kafka.create_topic()
    kafka.send(name, [{"n": 1}])
    return name


def keys_of(keys):
    named = {"aws.access_key_id": keys.access_key, "aws.secret_access_key": keys.secret_key}
    return named | ({"aws.session_token": keys.token} if keys.token else {})


def over_tls(kafka, settings):
    """The arguments of read_kafka for them."""
    settings = {"security.protocol": "SASL_SSL", "ssl.ca.location": kafka.folder / "ca.pem"} | settings
    pairs = ", ".join(f"'{key}', '{value}'" for key, value in settings.items())
    return {"listener": "SASLTLS", "options": f"map({pairs})"}


def count(kafka, topic, settings):
    return f"SELECT count(*) FROM {kafka.read_kafka(topic, **over_tls(kafka, settings))}"


def cloud_login(
    kafka, secret=PASSWORD, extensions='extension_logicalCluster="lkc-1" extension_identityPoolId="pool-1"'
):
    """As Confluent Cloud's console writes it for Java."""
    return {
        "sasl.mechanism": "OAUTHBEARER",
        "sasl.oauthbearer.token.endpoint.url": kafka.tokens.url,
        "sasl.login.callback.handler.class": "org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerLoginCallbackHandler",
        "sasl.jaas.config": f'{OAUTH_MODULE} required clientId="{USER}" scope="read" clientSecret="{secret}" {extensions};',
    }


def assert_no_secret_is_shown(server, kafka, *statements):
    shown = json.dumps([server.log.read_text(), *map(server.rows, ("SHOW JOBS", *statements))])
    assert not [secret for secret in (*SECRETS, *kafka.logins) if secret in shown]


@pytest.mark.parametrize("reader", ["lakepipe", "librdkafka"])
@pytest.mark.parametrize("keys", [LASTING, TEMPORARY], ids=["lasting", "temporary"])
def test_a_pipe_logs_in_to_msk(server, kafka, topic, load, keys, reader):
    kafka.grant(keys.access_key, topic=topic)
    kafka.grant(keys.access_key, group=f"group_{topic}")
    load(topic, **over_tls(kafka, MSK | keys_of(keys) | {"lakepipe.reader": reader}))
    server.wait_for_count("t", 1)
    until_equal(lambda: kafka.group_offsets(f"group_{topic}", topic), [1])
    assert server.describe("p")["kafka_reader"].startswith(reader)
    assert_no_secret_is_shown(server, kafka, "SHOW CREATE PIPE p", "DESC PIPE p")


def test_the_ways_of_java_flink_and_arroyo_with_the_servers_own_keys(
    server, kafka, topic, restart_with, tmp_path
):
    kafka.grant(LASTING.access_key, topic=topic)
    restart_with(
        AWS_REGION=REGION, AWS_ACCESS_KEY_ID=LASTING.access_key, AWS_SECRET_ACCESS_KEY=LASTING.secret_key
    )
    java = {
        "sasl.mechanism": "AWS_MSK_IAM",
        "sasl.jaas.config": f"{IAM}.IAMLoginModule required awsDebugCreds=true;",
        "sasl.client.callback.handler.class": f"{IAM}.IAMClientCallbackHandler",
    }
    by_oauth = {
        "sasl.mechanism": "OAUTHBEARER",
        "sasl.jaas.config": f"org.apache.flink.kafka.shaded.{OAUTH_MODULE} required;",
        "sasl.login.callback.handler.class": f"{IAM}.IAMOAuthBearerLoginCallbackHandler",
        "sasl.client.callback.handler.class": f"{IAM}.IAMOAuthBearerLoginCallbackHandler",
    }
    for settings in (java, by_oauth, {f"properties.{key}": value for key, value in java.items()}):
        assert server.value(count(kafka, topic, settings)) == 1
    server.execute(
        f"CREATE TABLE src (n INT) WITH (connector = 'kafka', format = 'json', topic = '{topic}', source.offset = 'earliest', "
        f"bootstrap_servers = '{kafka.addresses['SASLTLS']}', auth.type = 'aws_msk_iam', auth.region = '{REGION}', "
        f"client_configs = 'ssl.ca.location={kafka.folder / 'ca.pem'}')"
    )
    assert server.rows("SELECT n FROM src") == [[1]]

    # Only the profile's user may read this one.
    other = kafka.create_topic()
    kafka.grant(TEMPORARY.access_key, topic=other)
    (tmp_path / "credentials").write_text(
        "[loader]\n"
        + "".join(f"{key.replace('.', '_')}={value}\n" for key, value in keys_of(TEMPORARY).items())
    )
    assert "Grant this user READ on the topic" in server.refusal(count(kafka, other, java)).text
    by_profile = java | {"sasl.jaas.config": f'{IAM}.IAMLoginModule required awsProfileName="loader";'}
    assert server.value(count(kafka, other, by_profile)) == 0


def test_a_role_is_assumed_again_before_its_keys_expire(server, kafka, topic, load, restart_with):
    def assume(request):
        asked = dict(parse_qsl(request.body.decode()))
        is_signed = f"Credential={LASTING.access_key}/" in request.headers["Authorization"]
        if not is_signed or (asked["RoleArn"], asked.get("ExternalId")) != (
            "arn:aws:iam::1:role/loader",
            "x1",
        ):
            return 403, DENIED
        return 200, time.strftime(ASSUMED, time.gmtime(time.time() + 5)).encode()

    def role(name):
        options = f'awsRoleArn="arn:aws:iam::1:role/{name}" awsRoleExternalId="x1"'
        return MSK | keys_of(LASTING) | {"sasl.jaas.config": f"{IAM}.IAMLoginModule required {options};"}

    kafka.grant(TEMPORARY.access_key, topic=topic)
    with Stub(assume) as sts:
        restart_with(AWS_ENDPOINT_URL_STS=sts.url)
        assert (
            "role/other: AccessDenied not trusted" in server.refusal(count(kafka, topic, role("other"))).text
        )
        load(topic, **over_tls(kafka, role("loader")))
        server.wait_for_count("t", 1)
        asked = len(sts.requests)
        until(lambda: len(sts.requests) > asked, "new keys")
        server.execute("DROP PIPE p")
    assert_no_secret_is_shown(server, kafka)


@pytest.mark.long
def test_the_nodes_of_a_cluster_join_their_group_by_iam(kafka, topic, cluster):
    kafka.grant(TEMPORARY.access_key, topic=topic)
    kafka.grant(TEMPORARY.access_key, group="lakepipe.", prefixed=True)
    secrets = {f"LAKEPIPE_SECRET_{key[4:].upper()}": value for key, value in keys_of(TEMPORARY).items()}
    node = cluster.add(**secrets)
    named = ", ".join(f"'{key}' = secret('{key[4:]}')" for key in keys_of(TEMPORARY))
    for statement in (
        f"CREATE STORAGE CONNECTION msk TYPE kafka BOOTSTRAP_SERVERS = ['{kafka.addresses['SASLTLS']}'] SECURITY_PROTOCOL = 'SASL_SSL' "
        f"SASL_MECHANISM = 'AWS_MSK_IAM' OPTIONS ('aws.region' = '{REGION}', 'ssl.ca.location' = '{kafka.folder / 'ca.pem'}', {named})",
        f"CREATE TABLE src (n INT) WITH (connector = 'kafka', format = 'json', connection = 'msk', topic = '{topic}', source.offset = 'earliest')",
        "CREATE TABLE t WITH (connector = 'iceberg')",
        "CREATE STREAMING PIPELINE p WITH (checkpoint_interval = '100 ms') AS INSERT INTO t SELECT * FROM src",
    ):
        node.execute(statement)
    node.wait_for_count("t", 1)


def test_a_pipe_on_confluent_cloud_outlives_its_tokens(server, kafka, topic, load, monkeypatch):
    monkeypatch.setattr(kafka.tokens, "lifetime", 5)
    kafka.grant(USER, topic=topic)
    kafka.grant(USER, group=f"group_{topic}")
    load(topic, **over_tls(kafka, cloud_login(kafka)))
    server.wait_for_count("t", 1)
    expiry = kafka.tokens.last_expiry
    until(lambda: time.time() > expiry, "the first tokens to expire")
    kafka.send(topic, ["later"])
    server.wait_for_count("t", 2)
    until_equal(lambda: kafka.group_offsets(f"group_{topic}", topic), [2])
    assert_no_secret_is_shown(server, kafka, "SHOW CREATE PIPE p")


def test_a_login_that_fails_names_its_cause(server, kafka, topic):
    jaas = f"{IAM}.IAMLoginModule required"
    for settings, cause in [
        (MSK, "there are no AWS keys"),
        (MSK | {"aws.profile": "none"}, "no AWS keys for MSK's IAM login in the profile 'none'"),
        (MSK | keys_of(LASTING) | {"aws.secret_access_key": TEMPORARY.secret_key}, "invalid_token"),
        (MSK | keys_of(LASTING) | {"aws.region": "eu-west-1"}, "invalid_token"),
        (MSK | {"aws.access_key_id": "AKID"}, "go together"),
        (MSK | {"aws.region": "eu-west-1/x"}, "Write it as eu-west-1"),
        (MSK | {"security.protocol": "SSL"}, "does not use SASL"),
        (MSK | {"sasl.jaas.config": f'{jaas} awsMskRegionProvider="x";'}, "an option that is not supported"),
        ({"sasl.mechanism": "OAUTHBEARER"}, "needs sasl.oauthbearer.token.endpoint.url"),
        (cloud_login(kafka) | {"aws.region": REGION}, "only for MSK"),
        (cloud_login(kafka, secret=PASSWORD + "x"), "status 401 (invalid_client)"),
        (cloud_login(kafka, extensions=""), "CLUSTER_ID_MISSING_OR_EMPTY"),
        (cloud_login(kafka, extensions='extension_a1="b"'), "only letters in its name"),
    ]:
        refusal = server.refusal(count(kafka, topic, settings)).text
        assert cause in refusal and not [secret for secret in SECRETS if secret in refusal]
    assert_no_secret_is_shown(server, kafka)


def test_the_right_to_read_a_topic_is_enough(server, kafka, topic):
    login = MSK | keys_of(LASTING)
    kafka.grant(LASTING.access_key, topic=topic)
    server.execute("CREATE TABLE t (body STRING)")

    def create(name, **more):
        read = kafka.read_kafka(topic, name, **over_tls(kafka, login | more))
        return f"CREATE PIPE {name} BATCH_INTERVAL_IN_SECONDS = 0.1 AS COPY INTO t FROM (SELECT value::string FROM {read})"

    refusal = server.refusal(create("strict", **{"auto.offset.reset": "none"})).text
    assert "Grant this user READ on the group, or set RESET_KAFKA_GROUP_OFFSETS" in refusal
    warnings = server.execute(create("p"))["warnings"]
    assert "no right to group 'p', so the pipe starts at the latest" in warnings[0]
    assert "passes over up to 1 record" in warnings[1]
    kafka.send(topic, ["new"])
    server.wait_for_count("t", 1)
    assert server.column("SELECT body FROM t") == ["new"] and server.describe("p")["invalid_reason"] == ""
    assert "Grant this user READ on the group" in server.log.read_text()


def test_a_flow_that_may_only_describe_its_topic_waits_for_the_right_to_read(server, kafka, topic, load):
    kafka.grant(LASTING.access_key, topic=topic, operation=AclOperation.DESCRIBE)
    load(topic, **over_tls(kafka, MSK | keys_of(LASTING)))
    until(lambda: "Grant this user READ on the topic" in server.describe("p")["invalid_reason"], "the hint")
    kafka.grant(LASTING.access_key, topic=topic)
    server.wait_for_count("t", 1)


@pytest.mark.parametrize("reader", ["lakepipe", "librdkafka"])
def test_a_fetch_size_below_that_of_a_record(server, kafka, topic, load, reader):
    kafka.send(topic, ["x" * 200_000])
    load(topic, options=f"map('fetch.max.bytes', '1024', 'lakepipe.reader', '{reader}')")
    server.wait_for_count("t", 2)

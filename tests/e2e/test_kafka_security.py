import json

import pytest

from harness.certificates import KEY_PASSWORD
from harness.kafka import PASSWORD, USER

MODULES = "org.apache.kafka.common.security"
LOGIN = {"sasl.username": USER, "sasl.password": PASSWORD}
CASES = {
    "plain": ("SASL", {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN"} | LOGIN),
    "scram-256": ("SASL", {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "SCRAM-SHA-256"} | LOGIN),
    "java-scram-512-over-tls": (
        "SASLTLS",
        {
            "kafka.security.protocol": "SASL_SSL",
            "kafka.sasl.mechanism": "SCRAM-SHA-512",
            "kafka.sasl.jaas.config": f'shaded.{MODULES}.scram.ScramLoginModule required\n username="{USER}" password="{PASSWORD}";',
            "kafka.ssl.truststore.location": "@ca.pem",
            "kafka.ssl.truststore.type": "PEM",
            "kafka.max.poll.records": "500",
            "kafka.ssl.endpoint.identification.algorithm": "",
        },
    ),
    "tls": ("TLS", {"security.protocol": "SSL", "ssl.ca.location": "@ca.pem"}),
    "mutual-files": (
        "MUTUAL",
        {
            "security.protocol": "SSL",
            "ssl.ca.location": "@ca.pem",
            "ssl.certificate.location": "@client.pem",
            "ssl.key.location": "@client.key",
        },
    ),
    "mutual-pkcs12": (
        "MUTUAL",
        {
            "security.protocol": "SSL",
            "ssl.ca.location": "@ca.pem",
            "ssl.keystore.location": "@client.p12",
            "ssl.keystore.password": KEY_PASSWORD,
        },
    ),
    "mutual-java-inline": (
        "MUTUAL",
        {
            "security.protocol": "SSL",
            "ssl.truststore.certificates": "<ca.pem",
            "ssl.keystore.certificate.chain": "<client.pem",
            "ssl.keystore.key": "<client.key",
        },
    ),
}


def pairs(kafka, options, separator):
    """A value @name is that file's path, and <name its content."""

    def resolve(value):
        if value[:1] not in ("@", "<"):
            return value
        path = kafka.folder / value[1:]
        return str(path) if value[0] == "@" else path.read_text()

    return ", ".join(f"'{key}'{separator}'{resolve(value)}'" for key, value in options.items())


def assert_no_secret_is_shown(server, kafka, *statements):
    shown = [
        server.log.read_text(),
        *(
            json.dumps(server.rows(one))
            for one in (*statements, "SELECT * FROM information_schema.job_history")
        ),
    ]
    shown += [path.read_text() for path in server.data.rglob("*.metadata.json")]
    key_line = (kafka.folder / "client.key").read_text().splitlines()[1]
    assert not [text for text in shown if PASSWORD in text or KEY_PASSWORD in text or key_line in text]


@pytest.mark.parametrize(("listener", "options"), CASES.values(), ids=CASES)
def test_pipes_and_streams_connect(server, kafka, load, listener, options):
    topic = kafka.create_topic()
    kafka.send(topic, ["a", "b"])
    load(topic, listener=listener, options=f"map({pairs(kafka, options, ', ')})")
    server.wait_for_count("t", 2)
    server.execute(
        f"CREATE STORAGE CONNECTION c TYPE kafka BOOTSTRAP_SERVERS = ['{kafka.addresses[listener]}'] OPTIONS ({pairs(kafka, options, ' = ')})"
    )
    server.execute(f"CREATE EXTERNAL TABLE e USING kafka CONNECTION c OPTIONS ('topics' = '{topic}')")
    server.restart()
    assert server.column("SELECT value::string FROM e") == ["a", "b"]
    assert_no_secret_is_shown(
        server,
        kafka,
        "SHOW PIPES",
        "DESC PIPE p",
        "SHOW CREATE PIPE p",
        "DESC CONNECTION c",
        "DESC EXTENDED e",
        "SHOW CREATE TABLE e",
    )


def test_named_sasl_options_and_a_masked_definition(server, kafka, load):
    topic = kafka.create_topic()
    kafka.send(topic, ["a"])
    server.execute(
        f"CREATE STORAGE CONNECTION c TYPE kafka BOOTSTRAP_SERVERS = ['{kafka.addresses['SASL']}'] SECURITY_PROTOCOL = 'SASL_PLAINTEXT' "
        f"SASL_MECHANISM = 'PLAIN' SASL_USERNAME = '{USER}' SASL_PASSWORD = '{PASSWORD}'"
    )
    server.execute(f"CREATE EXTERNAL TABLE e USING kafka CONNECTION c OPTIONS ('topics' = '{topic}')")
    assert server.value("SELECT count(*) FROM e") == 1
    load(topic, listener="SASL", options=f"map({pairs(kafka, CASES['plain'][1], ', ')})")
    text = server.value("SHOW CREATE PIPE p")
    server.execute("DROP PIPE p")
    assert "still masked" in server.refusal(text).text
    server.execute(text.replace("******", PASSWORD))
    server.wait_for_count("t", 1)
    assert_no_secret_is_shown(server, kafka, "DESC CONNECTION c")


@pytest.mark.parametrize(
    ("listener", "options", "cause"),
    [
        ("SASL", CASES["plain"][1] | {"sasl.password": PASSWORD + "x"}, "Check the user, the password"),
        (
            "TLS",
            {"security.protocol": "SSL", "ssl.ca.location": "@stranger.pem"},
            "certificate verify failed",
        ),
        ("MUTUAL", CASES["tls"][1], "cannot reach Kafka"),
        ("PLAIN", CASES["plain"][1], "takes no SASL login"),
        ("TLS", {"security.protocol": "SSL", "ssl.truststore.location": "/certs/trust.jks"}, "keytool"),
        ("PLAIN", {"plugin.library.paths": "/tmp/none.so"}, "loads or runs code"),
        ("PLAIN", {"kafka.sasl.kerberos.kinit.cmd": "true"}, "loads or runs code"),
        ("PLAIN", {"ssl.engine.location": "/tmp/none.so"}, "loads or runs code"),
        (
            "PLAIN",
            {"sasl.jaas.config": "com.sun.security.auth.module.JndiLoginModule required;"},
            "not supported",
        ),
        ("PLAIN", {"sasl.pasword": PASSWORD}, "Did you mean sasl.password?"),
    ],
)
def test_refusals_name_the_cause(server, kafka, listener, options, cause):
    refusal = server.refusal(
        f"SELECT * FROM {kafka.read_kafka('any', listener=listener, options=f'map({pairs(kafka, options, ", ")})')}"
    )
    assert cause in refusal.text and PASSWORD not in refusal.text
    assert_no_secret_is_shown(server, kafka)


@pytest.mark.parametrize(
    "login",
    [
        f"auth.type = 'sasl', auth.protocol = 'SASL_PLAINTEXT', auth.mechanism = 'SCRAM-SHA-256', auth.username = '{USER}', auth.password = '{PASSWORD}'",
        f"client_configs = 'security.protocol=SASL_PLAINTEXT,sasl.mechanism=PLAIN,sasl.username={USER},sasl.password={PASSWORD}'",
    ],
    ids=["auth", "client_configs"],
)
def test_a_source_logs_in_and_hides_its_password(server, kafka, pipeline, login):
    topic = kafka.create_topic()
    server.execute(
        f"CREATE TABLE src (n INT) WITH (connector = 'kafka', format = 'json', topic = '{topic}', bootstrap_servers = '{kafka.addresses['SASL']}', {login})"
    )
    pipeline()
    kafka.send(topic, [{"n": 1}])
    server.wait_for_count("t", 1)
    assert_no_secret_is_shown(server, kafka, "SHOW CREATE TABLE src", "DESC EXTENDED src", "SHOW PIPELINES")
    assert PASSWORD not in json.dumps(server.api("GET", "/connection_tables"))

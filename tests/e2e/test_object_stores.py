"""Tables on Azure and GCS, in emulators, and on servers that speak S3 in their own ways."""

import base64
import json
import random
import time
import uuid

import pytest
from pyiceberg.catalog.rest import RestCatalog

from harness.catalog_services import refuse_checksum_trailers
from harness.certificates import make_certificates
from harness.emulators import Azure, Gcs
from harness.google_key import new_service_account, verified_claims
from harness.http_stub import Stub, forward
from harness.lakehouse import in_sql
from harness.server import Refused, Server, lakepipe
from harness.wait import until, until_equal

# Over 10 MiB, so that it goes up in parts.
NOISE = "SELECT col, unhex(sha2(string(col), 512)) FROM explode(sequence(1, 200000))"


@pytest.fixture(scope="module", params=[Azure, Gcs], ids=["azure", "gcs"])
def store(request, tmp_path_factory):
    emulator = request.param(tmp_path_factory.mktemp("store"))
    yield emulator
    emulator.stop()


@pytest.fixture
def warehouse(tmp_path, store):
    """A server that has all its tables in the store."""
    prefix = store.new_prefix()
    server = Server(tmp_path, "--warehouse", prefix, environment=store.environment)
    yield server, prefix
    server.stop()


def read_outside(url, name, settings):
    return RestCatalog("outside", uri=url, **settings).load_table(name).scan().to_arrow()


def create_sink(server, prefix, settings, columns="n INT"):
    server.execute(
        f"CREATE TABLE t ({columns}) WITH (connector = 'iceberg', storage_url = '{prefix}', {in_sql(settings)})"
    )


def carries(request, mark):
    return mark in request.path + request.headers.get("Authorization", "")


def test_sigkill_at_random_moments_loses_and_doubles_nothing(warehouse, store, kafka):
    server, _ = warehouse
    seed = random.randrange(1 << 32)
    print("seed", seed)
    chance = random.Random(seed)
    topic = kafka.create_topic(2)
    server.execute("CREATE TABLE t (n INT, kind STRING) PARTITIONED BY (kind)")
    server.execute(
        "CREATE PIPE p BATCH_INTERVAL_IN_SECONDS = 0.1 BATCH_SIZE_PER_KAFKA_PARTITION = 20 AS COPY INTO t FROM "
        f"(SELECT value::string::int, 'a/b c%' || partition FROM {kafka.read_kafka(topic, max_bad=1000)})"
    )
    kills, each = 6, 50
    for kill in range(kills):
        numbers = [n if n % each else "bad" for n in range(kill * each, (kill + 1) * each)]
        before = server.value("SELECT count(*) FROM t")
        kafka.send(topic, numbers, kill % 2)
        # Every other kill waits for a commit first, so that they do not all fall into start-up.
        if kill % 2:
            until(lambda before=before: server.value("SELECT count(*) FROM t") > before, "a commit")
        moment = time.monotonic() + chance.uniform(0, 0.4)
        until(lambda moment=moment: time.monotonic() > moment)
        server.restart(crash=True)
    server.execute("ALTER PIPE p REFRESH")
    outside = f"{server.url}/iceberg"
    rows = read_outside(outside, "public.t", store.for_pyiceberg)
    assert sorted(rows["n"].to_pylist()) == [n for n in range(kills * each) if n % each]
    assert read_outside(outside, "system.dead_letters", store.for_pyiceberg).num_rows == kills
    assert [row["status"] for row in server.verify("PIPE p DEEP")] == ["OK"] * 2


def test_large_files_maintenance_backup_and_drop(warehouse, store, tmp_path):
    server, prefix = warehouse
    server.execute("CREATE TABLE t (n INT, noise BINARY)")
    server.execute(f"INSERT INTO t {NOISE}")
    server.execute("INSERT INTO t VALUES (0, NULL)")
    server.execute("DELETE FROM t WHERE n = 1")
    server.execute("OPTIMIZE t")
    server.execute("VACUUM t RETAIN 0 HOURS")
    assert sum(name.endswith(".parquet") for name in store.files(f"{prefix}/public/")) == 1
    assert not (server.data / "warehouse").exists()
    totals, expected = "SELECT count(DISTINCT noise), sum(n) FROM t", [[199999, 20000099999]]
    assert server.rows(totals) == expected

    backup, restored = store.new_prefix(), store.new_prefix()
    for command in (
        ["backup", "--data-dir", server.data, "--to", backup],
        ["restore", "--from", backup, "--data-dir", tmp_path / "twin/data", "--warehouse", restored],
    ):
        done = lakepipe(*command, **store.environment)
        assert done.returncode == 0, done.stderr
    server.execute("DROP TABLE t")
    assert store.files(f"{prefix}/public/") == []
    twin = Server(tmp_path / "twin", "--warehouse", restored, environment=store.environment)
    try:
        assert twin.rows(totals) == expected
        assert read_outside(f"{twin.url}/iceberg", "public.t", store.for_pyiceberg).num_rows == 200000
    finally:
        twin.stop()


def test_a_sink_over_tls_whose_errors_show_no_secret(server, restart_with, store, tmp_path):
    make_certificates(tmp_path)
    credential, _, mark = store.grant(3600)
    [(name, secret)] = credential.items()
    restart_with(SSL_CERT_FILE=str(tmp_path / "ca.pem"), LAKEPIPE_SECRET_STORE=secret)
    prefix = store.new_prefix()

    def answer(request):
        if not carries(request, mark):
            return 403, {}
        status, body, headers = forward(request, store.url)
        # Where an upload to GCS goes on.
        if "Location" in headers:
            headers["Location"] = headers["Location"].replace("http:", "https:")
        return status, body, headers

    with Stub(answer, tmp_path / "broker-store.pem") as gate:
        create_sink(server, prefix, store.place(gate.url) | {name: "secret(\\'store\\')"})
        server.execute("INSERT INTO t VALUES (1)")
        assert server.rows("SELECT * FROM t") == [[1]]
        assert any(file.endswith(".parquet") for file in store.files(prefix))

        gate.answer = lambda _: (403, {})
        errors = []
        for statement in ("SELECT n FROM t", "INSERT INTO t VALUES (2)"):
            with pytest.raises(
                Refused, match=f"storage_unavailable.*cannot (read|write) {prefix}"
            ) as refused:
                server.execute(statement)
            errors.append(refused.value.text)
        gate.answer = answer
    assert mark not in json.dumps([errors, server.rows("SHOW JOBS"), server.log.read_text()])


def test_vended_credentials_are_renewed_early_and_on_refusal(server, kafka, rest, store, source):
    valid_until, refusals, lifetime = {}, [], 2

    def check(request):
        if any(carries(request, mark) and time.time() < end for mark, end in valid_until.copy().items()):
            return forward(request, store.url)
        refusals.append(request.path)
        return 403, {}

    def vend(request):
        status, body, _ = forward(request, rest.memory_url)
        if b'"metadata"' not in body:
            return status, body
        credential, expiry, mark = store.grant(lifetime)
        valid_until[mark] = time.time() + lifetime
        offered = [{"prefix": store.root, "config": credential | expiry}]
        return status, json.loads(body) | {"config": store.place(gate.url), "storage-credentials": offered}

    with Stub(check) as gate, Stub(vend) as catalog:
        schema = f"ns_{uuid.uuid4().hex}"
        server.execute(
            f"CREATE CATALOG lake WITH (uri = '{catalog.url}', storage_url = '{store.new_prefix()}')"
        )
        server.execute(f"CREATE SCHEMA lake.{schema}")
        server.execute(f"CREATE TABLE lake.{schema}.t (n INT)")
        topic = source()
        server.execute(
            f"CREATE STREAMING PIPELINE p WITH (checkpoint_interval = '100 ms') AS INSERT INTO lake.{schema}.t SELECT * FROM src"
        )
        server.wait_for_state("Running")

        def load(number):
            kafka.send(topic, [{"n": number}])
            # Not through lakepipe, whose own look at the table would fetch new credentials.
            until_equal(
                lambda: read_outside(rest.memory_url, f"{schema}.t", store.for_pyiceberg).num_rows, number
            )

        until(lambda: time.time() > max(valid_until.copy().values()), "all credentials to expire")
        lifetime = 3600
        refusals.clear()
        load(1)
        assert refusals == []
        valid_until.clear()
        load(2)
        assert refusals
        server.execute("STOP PIPELINE p")
        server.wait_for_state("Stopped")


@pytest.mark.parametrize("store", [Gcs], ids=["gcs"], indirect=True)
def test_gcs_with_a_service_accounts_key_throttling_and_an_abandoned_file(server, store):
    prefix = store.new_prefix()
    with Stub(lambda request: forward(request, store.url)) as gate:
        account = new_service_account(f"{gate.url}/token")
        key = json.dumps(account).replace("\\", "\\\\")
        create_sink(
            server, prefix, store.place(gate.url) | {"gcs.credentials-json": key}, "n INT, noise BINARY"
        )
        token = gate.requests[-1].headers["Authorization"].removeprefix("Bearer ")
        assert verified_claims(token, account)["iss"] == account["client_email"]
        gate.answer = lambda request: (429, {}) if len(gate.requests) == 1 else forward(request, store.url)
        gate.requests.clear()
        server.execute("INSERT INTO t VALUES (1, NULL)")
        assert server.rows("SELECT n FROM t") == [[1]]

        server.refusal(
            "INSERT INTO t SELECT if(col < 700000, string(col), 'x')::int, unhex(sha2(string(col), 512)) FROM explode(sequence(1, 700000))"
        )
        assert any(len(request.body) >= 10 << 20 for request in gate.requests)
        assert sum(name.endswith(".parquet") for name in store.files(prefix)) == 1
    assert "PRIVATE KEY" not in json.dumps([server.rows("SHOW JOBS"), server.rows("SHOW CREATE TABLE t")])


def test_an_s3_server_that_takes_no_trailers_and_no_bulk_deletes(tmp_path, s3):
    def answer(request):
        if request.method == "POST" and "?delete" in request.path:
            return 400, b"<Error><Code>NotImplemented</Code></Error>"
        return refuse_checksum_trailers(request) or forward(request, s3.url)

    # The library sends trailers only over TLS.
    make_certificates(tmp_path)
    prefix = f"s3://lake/{uuid.uuid4().hex}"
    environment = {
        "AWS_ACCESS_KEY_ID": s3.settings["s3.access-key-id"],
        "AWS_SECRET_ACCESS_KEY": s3.settings["s3.secret-access-key"],
        "AWS_CA_BUNDLE": str(tmp_path / "ca.pem"),
    }
    with Stub(answer, tmp_path / "broker-store.pem") as gate:
        server = Server(tmp_path, "--warehouse", prefix, "--s3-endpoint", gate.url, environment=environment)
        try:
            server.execute("CREATE TABLE t (n INT, noise BINARY)")
            server.execute(f"INSERT INTO t {NOISE}")
            assert server.value("SELECT count(DISTINCT noise) FROM t") == 200000
            server.execute("DROP TABLE t")
            assert s3.objects(f"{prefix}/public") == []
        finally:
            server.stop()


def test_s3_with_the_customers_key_and_an_upload_that_fails_half_way(server, s3):
    key = base64.b64encode(b"k" * 32).decode()
    prefix = f"s3://lake/{uuid.uuid4().hex}"
    with Stub(lambda request: forward(request, s3.url)) as gate:
        settings = s3.settings | {"s3.endpoint": gate.url, "s3.sse.type": "custom", "s3.sse.key": key}
        create_sink(server, prefix, settings, "n INT, noise BINARY")
        server.execute(f"INSERT INTO t {NOISE}")
        assert server.value("SELECT count(DISTINCT noise) FROM t") == 200000
        assert {
            request.headers["x-amz-server-side-encryption-customer-key"] for request in gate.requests
        } == {key}

        gate.answer = lambda request: (
            (403, b"") if "partNumber=2" in request.path else forward(request, s3.url)
        )
        with pytest.raises(Refused, match="storage_unavailable"):
            server.execute(f"INSERT INTO t {NOISE}")
    assert not s3.client.list_multipart_uploads(Bucket="lake", Prefix=prefix[10:]).get("Uploads")
    assert sum(one["Key"].endswith(".parquet") for one in s3.objects(prefix)) == 1
    assert key not in json.dumps([server.rows("SHOW JOBS"), server.rows("SHOW CREATE TABLE t")])

"""Tokens, roles, TLS, secrets, and what SQL cannot reach."""

import contextlib
import json
import os
import socket
import ssl
import subprocess
import sys
import urllib.request

import pytest
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import UnauthorizedError

from harness.certificates import make_certificates
from harness.kafka import PASSWORD, USER
from harness.lakehouse import in_sql
from harness.server import HTTP, LAKEPIPE, Refused

ADMIN = "admin-0123456789abcdef"
READER = "reader-0123456789abcdef"
TOKENS = f"# Who may call\nloader admin {ADMIN}\ndashboard reader {READER}\n"


@pytest.fixture
def guarded(server, restart_with, tmp_path):
    (tmp_path / "tokens").write_text(TOKENS)
    restart_with("--token-file", tmp_path / "tokens")
    server.token = ADMIN
    server.execute("CREATE TABLE seen AS SELECT 1 AS n")
    return server


def status_of(call, *arguments):
    with pytest.raises(Refused) as refused:
        call(*arguments)
    return refused.value.status


def serve(tmp_path, *flags):
    command = [
        LAKEPIPE,
        "serve",
        "--data-dir",
        tmp_path / "other",
        "--http",
        "127.0.0.1:0",
        "--spark-connect",
        "off",
        *flags,
    ]
    result = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert result.returncode == 1
    return result.stderr


@pytest.mark.parametrize("token", ["", "wrong", ADMIN[:-1]])
def test_every_route_but_the_probes_needs_a_token(guarded, token):
    routes = guarded.api("GET", "/openapi.json")["paths"]
    guarded.token = token
    for path, methods in routes.items():
        for method in methods.keys() & {"get", "post", "patch", "delete"}:
            assert status_of(guarded.request, method.upper(), path.replace("{id}", "x"), None) == 401
    with pytest.raises(UnauthorizedError):
        RestCatalog("ours", uri=f"{guarded.url}/iceberg", **({"token": token} if token else {}))
    assert HTTP.open(f"{guarded.url}/healthz").status == 200


def test_a_reader_sees_but_changes_nothing(guarded, kafka, load):
    topic = kafka.create_topic()
    load(topic)
    guarded.token = READER
    guarded.execute("SET TIME ZONE 'Asia/Tokyo'")
    assert guarded.describe("p")["creator"] == "loader" and guarded.verify()[0]["status"] == "OK"
    catalog = RestCatalog("ours", uri=f"{guarded.url}/iceberg", token=READER)
    assert catalog.load_table("public.seen").scan().to_arrow().num_rows == 1
    for statement in (
        "INSERT INTO seen VALUES (2)", "DROP TABLE seen", "CREATE SCHEMA s", "ALTER PIPE p REFRESH", "VACUUM seen",
        f"SELECT (SELECT count(*) FROM {kafka.read_kafka(topic)})", f"DESC TOPIC {topic} WITH (bootstrap_servers = '{kafka.address}')",
    ):  # fmt: skip
        assert guarded.refusal(statement).status == 403, statement
    [pipe] = guarded.api("GET", "/pipes")["data"]
    assert status_of(guarded.api, "DELETE", f"/pipes/{pipe['pipe_id']}") == 403
    assert guarded.rows("SELECT * FROM seen") == [[1]]
    assert ADMIN not in guarded.log.read_text() + json.dumps(guarded.rows("SHOW JOBS"))


def test_users_do_not_share_sessions_or_receipts(guarded):
    guarded.execute("CREATE SCHEMA s", operation="first")
    guarded.execute("USE s")
    guarded.token = READER
    assert guarded.rows("SELECT * FROM seen") == [[1]]
    assert status_of(guarded.execute, "CREATE SCHEMA s", "test", "first") == 403


def test_tls_and_tokens_for_the_api_the_shell_and_pyspark(guarded, restart_with, tmp_path):
    make_certificates(tmp_path)
    authority = str(tmp_path / "ca.pem")
    restart_with(*guarded.flags, "--tls-cert", tmp_path / "broker.pem", "--tls-key", tmp_path / "broker.key")
    with pytest.raises(OSError):
        HTTP.open(guarded.url.replace("https", "http") + "/healthz")
    secure = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=authority))
    guarded.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), secure)
    assert guarded.rows("SELECT * FROM seen") == [[1]]

    def run(*command, **variables):
        result = subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True, timeout=120
        )
        return result.stdout + result.stderr

    shell = [LAKEPIPE, "sql", "--url", guarded.url, "--format", "csv", "-c", "SELECT * FROM seen"]
    assert run(*shell, "--ca-file", authority, LAKEPIPE_TOKEN=READER).split() == ["n", "1"]
    assert "LAKEPIPE_TOKEN" in run(*shell, "--ca-file", authority)
    assert "--ca-file" in run(*shell, "--ca-file", tmp_path / "stranger.pem", LAKEPIPE_TOKEN=READER)

    # gRPC reads the certificates to trust once, so each client is a process.
    def pyspark(token, statement):
        url = f"sc://{guarded.spark_address}/;use_ssl=true;token={token}"
        code = f"from pyspark.sql import SparkSession as S; print(S.builder.remote({url!r}).create().sql({statement!r}).collect())"
        return run(sys.executable, "-c", code, GRPC_DEFAULT_SSL_ROOTS_FILE_PATH=authority)

    assert "[Row(n=1)]" in pyspark(READER, "SELECT * FROM seen")
    assert "role reader" in pyspark(READER, "DROP TABLE seen")
    assert "the token is not known" in pyspark("wrong", "SELECT 1")
    assert "is not the key of" in serve(
        tmp_path, "--tls-cert", tmp_path / "broker.pem", "--tls-key", tmp_path / "client.key"
    )
    assert "both" in serve(tmp_path, "--tls-cert", tmp_path / "broker.pem")


def test_a_token_file_as_editors_save_it(guarded, tmp_path):
    (tmp_path / "tokens").write_bytes(f"\ufeff  loader\tAdmin   {ADMIN}  # rotated\r\n\r\n".encode())
    guarded.restart()
    guarded.execute("DROP TABLE seen")
    guarded.token = READER
    assert status_of(guarded.execute, "SELECT 1") == 401


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("# nobody\n", "has no token"),
        (f"\n{ADMIN}", "line 2"),
        (f"a {ADMIN} admin", "unknown role"),
        ("a admin short", "fewer than 16"),
        (f'a admin "{ADMIN}"', "quotes"),
        (f"a admin {ADMIN}\nb reader {ADMIN}", "repeats a token"),
        (f"a admin {ADMIN}\na reader {READER}", "second role"),
    ],
)
def test_a_faulty_token_file_stops_the_start(tmp_path, text, problem):
    (tmp_path / "tokens").write_text(text)
    message = serve(tmp_path, "--token-file", tmp_path / "tokens")
    assert problem in message and ADMIN not in message


def test_secrets_are_read_at_use_and_never_stored(
    server, restart_with, kafka, registry, source, pipeline, tmp_path
):
    (folder := tmp_path / "secrets").mkdir()
    (folder / "registry-token").write_bytes(b"Zq7registry\r\n")
    restart_with("--secrets-dir", folder, LAKEPIPE_SECRET_KAFKA_PASSWORD=PASSWORD)
    topic = kafka.create_topic()
    kafka.send(topic, registry.avro(topic, {"n": "int"}, [{"n": 1}]))
    registry.answer = lambda request: (
        registry.route(request) if request.headers["Authorization"] == "Bearer Zq7registry" else (401, {})
    )
    source(
        options=f"{registry.option}, schema_registry.token = secret('registry-token')",
        topic=topic,
        format="avro",
    )
    pipeline()
    login = f"'security.protocol', 'SASL_PLAINTEXT', 'sasl.mechanism', 'PLAIN', 'sasl.username', '{USER}'"
    read = kafka.read_kafka(
        topic, options=f"map({login}, 'sasl.password', secret('kafka.password'))", listener="SASL"
    )
    server.execute("CREATE TABLE raw (off BIGINT)")
    server.execute(
        f"CREATE PIPE q BATCH_INTERVAL_IN_SECONDS = 0.1 RESET_KAFKA_GROUP_OFFSETS = 'earliest' AS COPY INTO raw FROM (SELECT offset FROM {read})"
    )
    server.restart()
    server.wait_for_count("t", 1)
    server.wait_for_count("raw", 1)
    assert "registry-token" in server.value("SHOW CREATE TABLE src")
    shown = server.value("SHOW CREATE PIPE q")
    assert "secret('kafka.password')" in shown
    server.execute(shown.replace("CREATE PIPE", "CREATE OR REPLACE PIPE"))
    stored = b"".join(path.read_bytes() for path in [*server.data.glob("*.db*"), server.log])
    assert b"kafka.password" in stored and b"Zq7registry" not in stored and PASSWORD.encode() not in stored

    restart_with()
    assert "LAKEPIPE_SECRET_KAFKA_PASSWORD" in server.wait_for_failure("q")


def test_a_catalogs_secret(server, restart_with, s3):
    settings = dict(s3.settings)
    restart_with(LAKEPIPE_SECRET_S3=settings.pop("s3.secret-access-key"))
    server.execute(
        f"CREATE TABLE t (n INT) WITH (connector = 'iceberg', storage_url = 's3://lake/by-secret', {in_sql(settings)}, s3.secret-access-key = secret('s3'))"
    )
    server.execute("INSERT INTO t VALUES (1)")
    assert server.rows("SELECT * FROM t") == [[1]] and s3.objects("by-secret")


def test_sql_reaches_no_file_variable_or_secret(server, restart_with, kafka, tmp_path):
    (private := tmp_path / "private.csv").write_text("Zq7file")
    (tmp_path / "secrets").mkdir()
    restart_with("--secrets-dir", tmp_path / "secrets", LAKEPIPE_SECRET_A="Zq7variable")
    options = (
        "'client.id', secret('a')",
        "'sasl.password', secret('../private.csv')",
        "'sasl.password', secret('none')",
    )
    for query in (
        f"SELECT * FROM read_csv('{private}')", f"SELECT * FROM read_text('{private}')", f"SELECT * FROM `{private}`",
        f"SELECT * FROM csv.`{private}`", "SELECT getenv('LAKEPIPE_SECRET_A')", "SELECT secret('a')",
        "SELECT current_setting('home_directory')", "SELECT * FROM duckdb_settings()", f"ATTACH '{private}'",
        *(f"SELECT * FROM {kafka.read_kafka('any', options=f'map({one})')}" for one in options),
    ):  # fmt: skip
        assert "Zq7" not in server.refusal(query).text


def test_a_refused_pages_body_is_not_taken_for_a_request(server):
    def post(body, header=""):
        return (
            f"POST /api/v1/sql HTTP/1.1\r\nHost: localhost\r\n{header}Content-Length: {len(body)}\r\n\r\n".encode(),
            body,
        )

    hidden = b"".join(post(b'{"sql": "CREATE SCHEMA smuggled"}'))
    head, body = post(hidden, "Origin: https://elsewhere.example\r\n")
    with socket.create_connection(("127.0.0.1", int(server.url.rsplit(":", 1)[1])), timeout=30) as connection:
        connection.sendall(head)
        assert b" 403 " in connection.recv(4096)
        with contextlib.suppress(ConnectionError):
            connection.sendall(body)
            while connection.recv(4096):
                pass
    assert "smuggled" not in server.column("SHOW SCHEMAS")


def test_the_data_directory_is_private(server):
    server.data.chmod(0o755)
    server.restart()
    assert server.data.stat().st_mode & 0o777 == 0o700


def test_a_statement_is_ended_at_the_time_limit(server, restart_with):
    restart_with("--statement-timeout", "1s")
    numbers = "(SELECT explode(sequence(1, 1000000)) AS n)"
    refused = server.refusal(f"SELECT sum(hash(a.n, b.n)) FROM {numbers} a, {numbers} b")
    assert refused.error["code"] == "limit_exceeded" and "--statement-timeout" in refused.text
    assert server.value("SELECT 1") == 1

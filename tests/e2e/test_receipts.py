import contextlib
import json
import sqlite3
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import grpc
import pyarrow
import pytest
from pyspark.sql.connect import proto
from pyspark.sql.connect.proto.base_pb2_grpc import SparkConnectServiceStub

from harness.proxy import LossyProxy
from harness.readers import connect, iceberg_catalog, iceberg_table
from harness.server import LAKEPIPE, Refused

CREATE = "CREATE STREAMING PIPELINE p AS INSERT INTO t SELECT * FROM src"


@pytest.fixture
def ready(server, source):
    source()
    server.execute("CREATE TABLE t (n INT)")


@pytest.fixture(params=["http", "spark"])
def send(request, server):
    """Runs a statement under an identity of the test's choosing, and gives its first value."""
    session = str(uuid.uuid4())

    def by_spark(sql, operation):
        plan = proto.Plan(command=proto.Command(sql_command=proto.SqlCommand(sql=sql)))
        with grpc.insecure_channel(server.spark_address) as channel:
            call = proto.ExecutePlanRequest(
                session_id=session, operation_id=str(uuid.uuid5(uuid.NAMESPACE_OID, operation)), plan=plan
            )
            try:
                answer, _ = SparkConnectServiceStub(channel).ExecutePlan(call)
            except grpc.RpcError as error:
                raise Refused(409, {"message": error.details()}) from None
        return (
            pyarrow.ipc.open_stream(answer.sql_command_result.relation.local_relation.data)
            .read_all()[0][0]
            .as_py()
        )

    return (
        by_spark
        if request.param == "spark"
        else lambda sql, operation: server.execute(sql, session, operation)["rows"][0][0]
    )


def test_a_retry_returns_the_same_resource_even_after_a_kill(server, ready, send):
    first = json.loads(send(CREATE, "one"))
    server.restart(crash=True)
    again = json.loads(send(CREATE, "one"))
    assert (again["pipeline_id"], again["job_id"]) == (first["pipeline_id"], first["job_id"])
    for other in (CREATE.replace(" p ", " q "), "SELECT 1"):
        with pytest.raises(Refused, match="different content"):
            send(other, "one")
    with pytest.raises(Refused, match="already exists"):
        send(CREATE, "two")
    assert len(server.rows("SHOW PIPELINES")) == 1


def test_an_old_stop_does_not_undo_a_start(server, ready, send):
    send(CREATE, "create")
    assert json.loads(send("STOP PIPELINE p", "stop"))["stop_mode"] == "checkpoint"
    send("START PIPELINE p", "start")
    server.wait_for_state("Running")
    retried = json.loads(send("STOP PIPELINE p", "stop"))
    assert (retried["state"], retried["stop_mode"]) == ("Running", "none")
    server.restart(crash=True)
    assert json.loads(send("STOP PIPELINE p", "stop"))["stop_mode"] == "none"
    server.wait_for_state("Running")


def test_concurrent_duplicates_act_once(server, ready, send):
    with ThreadPoolExecutor(8) as pool:
        created = set(pool.map(lambda _: json.loads(send(CREATE, "create"))["pipeline_id"], range(8)))
        inserted = set(pool.map(lambda _: send("INSERT INTO t VALUES (1), (2)", "insert"), range(8)))
    assert (len(created), inserted, server.value("SELECT count(*) FROM t")) == (1, {2}, 2)


def test_every_change_is_made_once(server, kafka):
    topic = kafka.create_topic()
    statements = f"""CREATE SCHEMA s; USE SCHEMA s; SET query_tag = 'x'; CREATE VCLUSTER v; ALTER VCLUSTER v SUSPEND; ALTER VCLUSTER v RESUME;
        CREATE STORAGE CONNECTION c TYPE kafka BOOTSTRAP_SERVERS = ['{kafka.address}'];
        CREATE EXTERNAL TABLE e USING kafka OPTIONS ('topics' = '{topic}') CONNECTION c; CREATE TABLE STREAM es ON TABLE e;
        CREATE TABLE t AS SELECT 'b' AS v; ALTER TABLE t ADD COLUMN n INT; INSERT INTO t VALUES ('c', 1);
        CREATE PIPE p AS COPY INTO t FROM (SELECT value::string, 1 FROM es); ALTER PIPE p SET PIPE_EXECUTION_PAUSED = true; ALTER PIPE p REFRESH;
        CREATE TABLE k WITH (connector = 'kafka', connection = c, topic = '{topic}', format = 'raw_string');
        DROP TABLE k; DROP PIPE p; DROP TABLE STREAM es; DROP TABLE e; DROP CONNECTION c; DROP TABLE t; DROP VCLUSTER v;
        USE SCHEMA public; DROP SCHEMA s""".split(";")

    def run_all():
        return [server.execute(sql, operation=str(number)) for number, sql in enumerate(statements)]

    answers = run_all()
    server.restart(crash=True)
    server.execute("CREATE SCHEMA s")
    server.execute("CREATE TABLE s.t (kept INT)")
    assert run_all() == answers
    assert server.rows("SELECT count(kept) FROM s.t") == [[0]] and len(server.rows("SHOW VCLUSTERS")) == 1


@pytest.mark.parametrize(
    ("statement", "check", "expected"),
    [
        ("INSERT INTO t VALUES (1)", "SELECT count(*) FROM t", 1),
        ("CREATE TABLE u AS SELECT 1 AS n", "SELECT count(*) FROM u", 1),
        ("CREATE TABLE u (n INT)", "SELECT count(*) FROM u", 0),
        ("ALTER TABLE t ADD COLUMN m INT", "SELECT count(*) FROM (DESC t)", 2),
        ("ALTER TABLE t RENAME COLUMN n TO m", "SELECT count(m) FROM t", 0),
        ("ALTER TABLE t RENAME TO u", "SELECT count(*) FROM u", 0),
        ("UPDATE one SET n = n + 1", "SELECT n FROM one", 2),
        (
            "MERGE INTO one USING (SELECT 1) ON false WHEN NOT MATCHED THEN INSERT VALUES (1)",
            "SELECT sum(n) FROM one",
            2,
        ),
        ("INSERT OVERWRITE one SELECT n + 1 FROM one", "SELECT n FROM one", 2),
        ("CREATE OR REPLACE TABLE one AS SELECT n + 1 AS n FROM one", "SELECT n FROM one", 2),
        ("ALTER TABLE one ALTER COLUMN n TYPE INT USING n + 1", "SELECT n FROM one", 2),
        ("ALTER TABLE one CREATE TAG kept", "SELECT n FROM one VERSION AS OF 'kept'", 1),
        ("DROP TABLE t", "SELECT count(*) FROM (SHOW TABLES LIKE 't')", 0),
        ("CREATE SCHEMA s", "SELECT count(*) FROM (SHOW SCHEMAS LIKE 's')", 1),
    ],
)
def test_a_crash_between_the_catalogs_commit_and_the_receipt(server, statement, check, expected):
    server.execute("CREATE TABLE t (n INT)")
    server.execute("CREATE TABLE one AS SELECT 1 AS n")
    # Refusing the receipt's last write leaves exactly what such a crash leaves.
    with contextlib.closing(sqlite3.connect(server.data / "state.db")) as state:
        state.execute("CREATE TRIGGER crash BEFORE UPDATE ON receipts BEGIN SELECT raise(FAIL, 'crash'); END")
        with pytest.raises(Refused, match="crash"):
            server.execute(statement, operation="one")
        server.kill()
        state.execute("DROP TRIGGER crash")
    server.start()
    assert server.value(check) == expected
    server.execute(statement, operation="one")
    assert server.value(check) == expected


def test_a_pending_receipt_outlives_its_snapshot_and_a_failed_statement_can_run_again(server):
    with pytest.raises(Refused, match="does not exist"):
        server.execute("INSERT INTO t VALUES (1)", operation="one")
    server.execute("CREATE TABLE t (n INT)")
    server.execute("INSERT INTO t VALUES (1)", operation="one")
    with contextlib.closing(sqlite3.connect(server.data / "state.db")) as state, state:
        state.execute("UPDATE receipts SET outcome = ''")
    server.execute("INSERT INTO t VALUES (2)", operation="two")
    first = iceberg_table(server, "t").snapshots()[0].snapshot_id
    iceberg_catalog(server).load_table("public.t").maintenance.expire_snapshots().by_id(first).commit()
    assert server.execute("INSERT INTO t VALUES (1)", operation="one")["rows"] == [[1]]
    assert sorted(server.column("SELECT n FROM t")) == [1, 2]


@pytest.mark.parametrize("crash", [False, True], ids=["alive", "killed"])
def test_pyspark_retries_a_lost_answer(server, ready, crash):
    meanwhile = (lambda: server.restart(crash=True)) if crash else (lambda: None)
    with contextlib.closing(LossyProxy(lambda: server.spark_address)) as proxy:
        client = connect(proxy.address)
        client.sql("CREATE SCHEMA s")
        client.sql("USE SCHEMA s")
        client.sql("CREATE TABLE t (n INT)")
        proxy.lose(b"pipeline_id", meanwhile)
        created = json.loads(client.sql(CREATE.replace("src", "public.src")).first().result)
        proxy.lose(b"rows_inserted", meanwhile)
        assert client.sql("INSERT INTO t VALUES (1)").first()[0] == 1
        proxy.lose(b"#0", meanwhile)
        assert client.sql("SELECT count(*) FROM t").first()[0] == 1
        client.stop()
    assert proxy.losses == 3 and created["pipeline_id"] == server.pipeline("s.p")["pipeline_id"]


def test_the_shell_retries_a_lost_answer(server, ready):
    with contextlib.closing(LossyProxy(lambda: server.url)) as proxy:
        proxy.lose(b"HTTP/1.1 200", lambda: server.restart(crash=True))
        subprocess.run(
            [LAKEPIPE, "sql", "--url", proxy.address, "-c", "INSERT INTO t VALUES (1)"], check=True
        )
    assert proxy.losses == 1 and server.value("SELECT count(*) FROM t") == 1

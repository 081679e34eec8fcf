"""Any node of a cluster answers any statement, for the whole cluster."""

import hashlib
import json
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.cluster import freeze, shares, thaw, wait_for_spread
from harness.http_stub import Stub, forward
from harness.kafka import PASSWORD as KAFKA_PASSWORD
from harness.kafka import USER
from harness.postgres import PASSWORD, Postgres
from harness.releases import BROKER, FIXTURES, replace_in_definitions, the_place
from harness.server import HTTP, Refused, Server, lakepipe
from harness.wait import until, until_equal


@pytest.fixture
def nodes(cluster):
    return cluster.add(), cluster.add()


def create_pipe(node, kafka, topic, clauses="BATCH_INTERVAL_IN_SECONDS = 0.1", **read):
    node.execute("CREATE TABLE IF NOT EXISTS t (n INT)")
    return node.execute(
        f"CREATE OR REPLACE PIPE p {clauses} AS COPY INTO t FROM "
        f"(SELECT value::string::int FROM {kafka.read_kafka(topic, **read)})"
    )


def data_files(node):
    return node.value("SELECT total_data_files FROM (SHOW SNAPSHOTS FOR t) WHERE refs = 'main'")


def test_sessions_receipts_and_history_are_shared(nodes):
    one, other = nodes
    one.execute("CREATE SCHEMA sales")
    one.execute("USE sales")
    other.execute("CREATE TABLE t (n INT)", operation="create")
    one.execute("CREATE TABLE t (n INT)", operation="create")
    with ThreadPoolExecutor() as pool:
        answers = list(
            pool.map(lambda node: node.execute("INSERT INTO t VALUES (1)", operation="once"), nodes * 4)
        )
    assert answers == answers[:1] * 8
    other.kill()
    assert one.execute("INSERT INTO t VALUES (1)", operation="once") == answers[0]
    with pytest.raises(Refused, match="already_exists"):
        one.execute("INSERT INTO t VALUES (2)", operation="once")
    assert one.column("SELECT n FROM sales.t") == [1]
    assert (
        one.value("SELECT count(*) FROM information_schema.job_history WHERE job_text LIKE 'INSERT%(1)'") == 9
    )


def test_of_rival_definitions_one_wins(nodes):
    def create(node):
        try:
            return bool(node.execute("CREATE VCLUSTER v"))
        except Refused as refused:
            assert refused.error["code"] == "already_exists"
            return False

    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(create, nodes * 3)) == 1


def test_a_pipe_is_operated_from_either_node(nodes, kafka):
    one, other = nodes
    topic = kafka.create_topic(2)

    def send(*values):
        for partition in range(2):
            kafka.send(topic, values, partition)

    create_pipe(one, kafka, topic, "BATCH_INTERVAL_IN_SECONDS = 600")
    wait_for_spread(nodes, 2)
    send("1")
    other.execute("ALTER PIPE p REFRESH")
    assert one.value("SELECT count(*) FROM t") == 2

    other.execute("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = true")
    assert shares(other) == {one.url: [], other.url: []}
    send("2")
    assert [node.value("SELECT offset_lag FROM (SHOW PIPES)") for node in nodes] == [2, 2]
    one.execute("ALTER PIPE p REFRESH")
    assert other.value("SELECT count(*) FROM t") == 4
    assert other.describe("p")["pipe_status"] == "PAUSED"

    # One node meets the bad record, and the pipe fails on both.
    other.execute(
        "ALTER PIPE p SET PIPE_EXECUTION_PAUSED = false, BATCH_INTERVAL_IN_SECONDS = 0.1, MAX_SKIP_BATCH_COUNT_ON_ERROR = 0"
    )
    kafka.send(topic, ["3.5x"])
    assert [node for node in nodes if "3.5x" in node.wait_for_failure("p")] == list(nodes)
    until_equal(lambda: shares(one), {one.url: [], other.url: []})

    create_pipe(other, kafka, topic, max_bad=10)
    one.execute("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = false")
    send("4")
    one.wait_for_count("t", 6)
    one.wait_for_count("system.dead_letters", 1)
    assert [flow["name"] for flow in other.api("GET", "/flows")["data"]] == ["p"]
    other.execute("DROP PIPE p")
    one.execute("DROP TABLE t")


def test_a_bounded_pipeline_finishes_when_all_nodes_have(nodes, kafka):
    one, other = nodes
    topic = kafka.create_topic(4)
    for partition in range(4):
        kafka.send(topic, [{"n": n} for n in range(100)], partition)
    one.execute(
        f"CREATE TABLE src (n INT) WITH (connector = 'kafka', format = 'json', bootstrap_servers = '{kafka.address}', "
        f"topic = '{topic}', source.offset = 'earliest', source.end_offset = 'latest')"
    )
    one.execute("CREATE TABLE t (n INT)")
    one.execute("CREATE STREAMING PIPELINE p AS INSERT INTO t SELECT * FROM src")
    other.wait_for_state("Finished")
    assert other.value("SELECT count(*) FROM t") == 400


def test_a_node_serves_only_its_virtual_clusters(cluster, kafka):
    day = cluster.add("--vclusters", "default")
    day.execute("CREATE VCLUSTER night")
    topic = kafka.create_topic(2)
    create_pipe(day, kafka, topic, "VIRTUAL_CLUSTER = 'night' BATCH_INTERVAL_IN_SECONDS = 0.1")
    kafka.send(topic, ["1"])
    assert "--vclusters night" in day.refusal("ALTER PIPE p REFRESH").text
    assert "no node serves" in json.dumps(day.describe("p"))
    night = cluster.add("--vclusters", "Night, other")
    day.wait_for_count("t", 1)
    until_equal(lambda: shares(day), {day.url: [], night.url: [0, 1]})
    assert night.column("SELECT vclusters FROM (SHOW NODES)") == ["DEFAULT", "night,other"]

    day.execute("ALTER VCLUSTER night SUSPEND")
    until_equal(lambda: night.value("SELECT state FROM (SHOW VCLUSTERS LIKE 'night')"), "SUSPENDED")


def test_an_idle_virtual_cluster_holds_back_no_node(nodes, kafka):
    topic = kafka.create_topic(2)
    nodes[0].execute("CREATE VCLUSTER v AUTO_SUSPEND_IN_SECOND = 1 AUTO_RESUME = false")
    create_pipe(nodes[0], kafka, topic, "VIRTUAL_CLUSTER = 'v' BATCH_INTERVAL_IN_SECONDS = 0.1")
    until_equal(lambda: nodes[0].value("SELECT state FROM (SHOW VCLUSTERS LIKE 'v')"), "SUSPENDED")
    kafka.send(topic, ["1"])
    nodes[0].wait_for_count("t", 1)


def test_a_node_without_a_secret_does_not_fail_the_flow(cluster, kafka):
    able = cluster.add(LAKEPIPE_SECRET_LOGIN=KAFKA_PASSWORD)
    topic = kafka.create_topic(2)
    login = f"map('security.protocol', 'SASL_PLAINTEXT', 'sasl.mechanism', 'PLAIN', 'sasl.username', '{USER}', 'sasl.password', secret('login'))"
    create_pipe(able, kafka, topic, listener="SASL", options=login)
    wait_for_spread([able], 2)
    unable = cluster.add()
    until(lambda: "login" in unable.log.read_text(), "its warning")
    kafka.send(topic, ["1"], 1)
    able.wait_for_count("t", 1)
    assert able.describe("p")["pipe_status"] == "RUNNING"


def test_clean_up_spares_what_another_node_may_yet_commit(nodes, cluster, s3):
    nodes[0].execute("CREATE TABLE t (n INT) PROPERTIES ('lakepipe.maintenance.orphan-age-ms' = '1')")
    nodes[0].execute("INSERT INTO t VALUES (1)")
    [file] = cluster.table("t").scan().plan_files()
    uncommitted = file.file.file_path.replace(".parquet", "-next.parquet")
    s3.client.put_object(Bucket="lake", Key=uncommitted.removeprefix("s3://lake/"), Body=b"x")
    nodes[1].execute("VACUUM t RETAIN 0 HOURS")
    assert s3.objects(uncommitted)


def test_a_lone_server_is_its_only_node(server):
    assert server.rows("SELECT 'http://' || address, vclusters, partitions FROM (SHOW NODES)") == [
        [server.url, "*", "{}"]
    ]


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (lambda url: url.replace(PASSWORD, f"{PASSWORD}x"), "password authentication failed"),
        (lambda url: url.replace(PASSWORD, f"a@{PASSWORD}"), "%40"),
        (lambda url: url.replace(PASSWORD, f"a/{PASSWORD}"), "%2F"),
        (lambda url: url.replace(PASSWORD, f"%{PASSWORD}"), "%25"),
        (lambda _: f"postgresql://127.0.0.1:1?password=a@{PASSWORD}", "%40"),
        (lambda url: url + "_none", "does not exist"),
        (lambda url: url + "?sslmode=required", 'invalid sslmode value: "required"'),
        (lambda url: url + "?target_session_attrs=leader", "invalid target_session_attrs"),
        (lambda url: f"jdbc:{url}", "postgresql://user"),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(postgres, tmp_path, change, told):
    done = lakepipe(
        "serve", "--http", "127.0.0.1:0", "--state", change(postgres.url()), "--warehouse", tmp_path
    )
    assert done.returncode == 1 and told in done.stderr and PASSWORD not in done.stdout + done.stderr
    assert "waiting to start" not in done.stdout + done.stderr


def test_a_newer_release_s_state_is_refused(cluster, postgres):
    cluster.add().stop()
    postgres.query(cluster.state, "UPDATE lakepipe_state.versions SET version = 99")
    with pytest.raises(AssertionError, match="Run the newer release"):
        cluster.add()


def test_one_command_moves_a_server_into_a_cluster(cluster, kafka, postgres, tmp_path):
    lone = Server(tmp_path, *cluster.storage, environment=cluster.keys)
    topic = kafka.create_topic(2)
    move = ["migrate", "--data-dir", lone.data, "--state"]
    try:
        create_pipe(lone, kafka, topic)
        kafka.send(topic, ["1", "2"])
        lone.execute("INSERT INTO t VALUES (0)", operation="once")
        lone.wait_for_count("t", 3)
        assert "in use" in lakepipe(*move, cluster.state).stderr
    finally:
        lone.stop()
    kafka.send(topic, ["3"], 1)
    for _ in range(2):
        done = lakepipe(*move, cluster.state)
        assert done.returncode == 0 and not done.stderr and PASSWORD not in done.stdout, done.stderr
    assert "has been moved" in lakepipe(*move, postgres.new_database()).stderr
    with pytest.raises(AssertionError, match="moved"):
        lone.start()

    nodes = cluster.add(), cluster.add()
    nodes[0].execute("INSERT INTO t VALUES (0)", operation="once")
    nodes[1].execute("ALTER PIPE p REFRESH")
    assert sorted(cluster.table("t").scan().to_arrow()["n"].to_pylist()) == [0, 1, 2, 3]
    assert nodes[1].rows("SHOW JOBS WHERE job_text LIKE 'CREATE OR REPLACE PIPE%'")
    wait_for_spread(nodes, 2)

    (tmp_path / "second").mkdir()
    second = Server(tmp_path / "second")
    second.stop()
    assert "already holds" in lakepipe("migrate", "--data-dir", second.data, "--state", cluster.state).stderr


def test_the_data_directory_of_every_release_can_be_moved(postgres, kafka):
    archives = sorted(FIXTURES.glob("*.tar.gz"))
    assert archives
    for path in archives:
        answers = json.loads(path.with_suffix("").with_suffix(".json").read_text())
        state = postgres.new_database()
        with the_place() as place, tarfile.open(path) as archive:
            archive.extractall(place, filter="data")
            replace_in_definitions(BROKER, kafka.address)
            done = lakepipe("migrate", "--data-dir", place / "data", "--state", state)
            assert done.returncode == 0 and "public.orders" in done.stderr, done.stderr
            node = Server(place, "--state", state, "--warehouse", str(place / "data/warehouse"))
            try:
                assert {question: node.rows(question) for question in answers} == answers, path.name
            finally:
                node.stop()


def test_nodes_take_turns_at_a_table(nodes):
    one, other = nodes
    one.execute("CREATE TABLE t (n INT)")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda n: nodes[n % 2].execute(f"INSERT INTO t VALUES ({n})"), range(24)))
        list(pool.map(lambda node: node.execute("OPTIMIZE t"), nodes))
    until(lambda: data_files(other) == 1, "compaction")
    assert sorted(other.column("SELECT n FROM t")) == list(range(24))
    assert not one.rows("SHOW JOBS WHERE status = 'FAILED'")
    for node in nodes:
        assert b"\nlakepipe_commit_conflicts_total 0\n" in HTTP.open(f"{node.url}/metrics").read()


@pytest.mark.long
def test_a_round_that_finds_the_table_taken_is_made_up_for(cluster, postgres):
    writer = cluster.add()
    writer.execute("CREATE TABLE t (n INT)")
    for n in range(5):  # Enough for a round to compact, and too few for a quick look.
        writer.execute(f"INSERT INTO t VALUES ({n})")
    writer.stop()
    lock = hashlib.sha256(f"maintenance of {cluster.table('t').metadata.table_uuid}".encode()).hexdigest()
    with postgres.session(cluster.state) as rival:
        rival.execute("SELECT pg_advisory_lock(hashtextextended(%s, 0))", [lock])
        # This logs a statement when it has ended, so the node has been refused by then.
        rival.execute(f"ALTER DATABASE {rival.connection.info.dbname} SET log_min_duration_statement = 0")
        node = cluster.add()
        until(lambda: lock in (postgres.folder / "log").read_text(), "the node's first round")
    assert data_files(node) == 5
    until_equal(lambda: data_files(node), 1)


def test_a_node_that_wakes_inside_a_statement_does_not_repeat_it(cluster, s3, postgres):
    other = cluster.add()
    has_frozen = threading.Event()

    def freeze_at_the_first_table(request):
        if request.method == "PUT" and ".metadata.json" in request.path and "/public/" in request.path:
            if not has_frozen.is_set():
                freeze(sleeper)
            has_frozen.set()
        return forward(request, s3.url)

    with Stub(freeze_at_the_first_table) as gateway, ThreadPoolExecutor() as pool:
        cluster.storage[cluster.storage.index(s3.url)] = gateway.url
        sleeper = cluster.add()
        first_try = pool.submit(sleeper.execute, "CREATE TABLE t (n INT)", operation="create")
        assert has_frozen.wait(60)
        other.execute("CREATE TABLE t (n INT)", operation="create")
        other.execute("DROP TABLE t")
        thaw(sleeper)
        with pytest.raises(Refused, match="lost meanwhile"):
            first_try.result()
        assert other.rows("SHOW TABLES") == []
        sleeper.stop()


def test_a_node_passes_over_a_server_that_takes_no_writes(cluster, postgres, tmp_path):
    (tmp_path / "standby").mkdir()
    standby = Postgres(tmp_path / "standby", default_transaction_read_only="on")
    try:
        database = cluster.state.rsplit("/", 1)[1]
        with standby.session(standby.url()) as cursor:
            cursor.execute("SET default_transaction_read_only = off")
            cursor.execute(f"CREATE DATABASE {database}")
        node = cluster.add(state=cluster.state.replace("@", f"@127.0.0.1:{standby.port},"))
        node.execute("CREATE TABLE t (n INT)")
        assert cluster.table("t").schema().column_names == ["n"]
    finally:
        standby.stop()

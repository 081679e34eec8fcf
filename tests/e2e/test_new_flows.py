"""Where a new flow starts, and what CREATE says of that."""

import contextlib

import pytest
from confluent_kafka import Consumer

from harness.wait import until


def warnings(server, sql):
    return " | ".join(server.execute(sql).get("warnings", []))


def create_pipeline(server, name="p", query="SELECT * FROM src"):
    server.execute("CREATE TABLE IF NOT EXISTS t WITH (connector = 'iceberg')")
    return warnings(
        server,
        f"CREATE STREAMING PIPELINE {name} WITH (checkpoint_interval = '100 ms') AS INSERT INTO t {query}",
    )


def drop_pipeline(server, name="p"):
    server.execute(f"STOP PIPELINE {name}")
    server.wait_for_state("Stopped", name)
    server.execute(f"DROP PIPELINE {name}")


@pytest.mark.parametrize("start", ["earliest", "latest"])
def test_a_pipeline_that_is_created_again_goes_on(server, kafka, source, start):
    topic = source(options=f"source.offset = '{start}'")
    assert create_pipeline(server) == ""
    for sent in range(0, 15, 5):
        kafka.send(topic, [{"n": n} for n in range(sent, sent + 3)])
        server.wait_for_count("t", sent + 3)
        drop_pipeline(server)
        server.execute("VACUUM t RETAIN 0 HOURS")
        kafka.send(topic, [{"n": n} for n in range(sent + 3, sent + 5)])
        assert "goes on from the position" in create_pipeline(server)
        server.execute(
            "CREATE OR REPLACE STREAMING PIPELINE p WITH (checkpoint_interval = '100 ms') AS INSERT INTO t SELECT n FROM src"
        )
    server.wait_for_count("t", 15)
    assert server.column("SELECT n FROM t ORDER BY n") == list(range(15))
    assert server.verify("PIPELINE p DEEP")[0]["status"] == "OK"


def test_another_flow_over_the_same_offsets_is_warned_and_reported(server, kafka, source):
    topic = source()
    kafka.send(topic, [{"n": n} for n in range(4)])
    create_pipeline(server)
    server.wait_for_count("t", 4)
    drop_pipeline(server)
    assert '{"0":[0,4]}' in create_pipeline(server, "q")
    server.wait_for_count("t", 8)
    [row] = server.verify("PIPELINE q")
    assert (
        row["status"] == "FLOW_OVERLAP" and "lakepipe.public.p has also loaded offsets 0-3" in row["detail"]
    )

    pipe = "CREATE PIPE {} RESET_KAFKA_GROUP_OFFSETS = '{}' AS INSERT INTO t SELECT 1 FROM {}"
    assert "already has the offsets" in warnings(
        server, pipe.format("a", "earliest", kafka.read_kafka(topic, "a"))
    )
    assert "already has the offsets" not in warnings(
        server, pipe.format("b", "latest", kafka.read_kafka(topic, "b"))
    )
    source(name="other")
    assert create_pipeline(server, "r", "SELECT * FROM other") == ""


def test_a_start_at_latest_says_what_it_passes_over(server, kafka, source):
    topic = source(options="source.offset = 'latest'", partitions=2)
    server.execute("CREATE TABLE u (n BIGINT)")
    pipe = "CREATE PIPE {0} AS INSERT INTO u SELECT offset FROM " + kafka.read_kafka(topic, "{0}" + topic)
    assert warnings(server, pipe.format("early")) == ""
    kafka.send(topic, [{"n": 1}] * 7)
    kafka.send(topic, [{"n": 1}] * 5, partition=1)
    kafka.delete_records(topic, before=2)
    assert "10 record(s)" in create_pipeline(server)
    server.execute("DROP PIPE early")

    advice = warnings(server, pipe.format("late").replace("INTO u", "INTO t"))
    assert "10 record(s)" in advice
    server.execute(advice.partition("run ")[2].partition(" before")[0])
    server.execute("ALTER PIPE late REFRESH")
    assert server.value("SELECT count(*) FROM t") == 10
    assert {row["status"] for row in server.verify("PIPE late DEEP")} == {"OK"}


def test_a_group_with_live_members_is_warned_of(server, kafka, load):
    topic = kafka.create_topic()
    with contextlib.closing(Consumer(kafka.settings() | {"group.id": f"busy_{topic}"})) as member:
        member.subscribe([topic])
        until(lambda: member.poll(0.1) or member.assignment(), "the member to join")
        assert "1 live member" in load(topic, group=f"busy_{topic}")["warnings"][0]
    assert not load(topic, name="q", table="u").get("warnings")


def test_if_not_exists_says_what_differs(server, kafka):
    topic = kafka.create_topic()
    place = f"bootstrap_servers = '{kafka.address}', topic = '{topic}'"
    statements = {
        "TABLE IF NOT EXISTS t (n INT, s VARCHAR(5), j JSON, a ARRAY<TINYINT>) PARTITIONED BY (bucket(4, n))": [
            ("n INT", "n BIGINT", "columns"),
            ("(4,", "(8,", "partitioning"),
        ],
        f"TABLE IF NOT EXISTS src (n INT) WITH (connector = 'kafka', format = 'json', {place})": [
            ("n INT", "m INT", "columns"),
            ("'json'", "'json', bad_data = 'drop'", "bad_data"),
            (" src ", " t ", "kind"),
        ],
        "STREAMING PIPELINE IF NOT EXISTS p AS INSERT INTO t (n) SELECT n FROM src": [
            ("SELECT n", "SELECT n + 1", "query"),
            (" AS ", " WITH (parallelism = 2) AS ", "parallelism"),
        ],
        f"PIPE IF NOT EXISTS q BATCH_INTERVAL_IN_SECONDS = 5 AS INSERT INTO t (n) SELECT 1 FROM {kafka.read_kafka(topic)}": [
            ("SELECT 1", "SELECT 2", "query"),
            ("= 5", "= 6", "batch_interval_in_seconds"),
        ],
        f"STORAGE CONNECTION IF NOT EXISTS c TYPE kafka BOOTSTRAP_SERVERS = ['{kafka.address}'] SASL_PASSWORD = 'one-secret'": [
            ("one-secret", "two-secret", "sasl.password")
        ],
        f"EXTERNAL TABLE IF NOT EXISTS e USING kafka OPTIONS ('topics' = '{topic}') CONNECTION c": [
            (topic, "another", "topics")
        ],
        "VCLUSTER IF NOT EXISTS v VCLUSTER_SIZE = 1": [("= 1", "= 2", "vcluster_size")],
    }
    for statement, changes in statements.items():
        server.execute(f"CREATE {statement}")
        assert warnings(server, "create " + statement.replace("SELECT", "/* again */\n  select")) == ""
        for old, new, part in changes:
            said = warnings(server, "CREATE " + statement.replace(old, new))
            assert said.endswith(f"differs from this statement in: {part}") and "secret" not in said


@pytest.mark.parametrize("format", ["json", "raw_string"])
def test_if_not_exists_is_quiet_about_columns_that_it_found_itself(server, kafka, format):
    kafka.send(topic := kafka.create_topic(), [{"n": 1}])
    create = (
        f"CREATE TABLE IF NOT EXISTS src WITH (connector = 'kafka', format = '{format}', "
        f"bootstrap_servers = '{kafka.address}', topic = '{topic}')"
    )
    server.execute(create)
    assert warnings(server, create) == ""


def test_a_source_starts_at_a_time(server, kafka, source, pipeline):
    topic = kafka.create_topic(2, config={"retention.ms": "-1"})
    noon = 1_772_366_400_000  # 2026-03-01 12:00 in UTC.
    for n in range(4):
        kafka.send(topic, [{"n": n}], timestamp=noon + n - 2)
    kafka.send(topic, [{"n": 9}], 1, timestamp=noon - 1)
    starts = {
        noon: [2, 3],
        "'2026-03-01T13:00:00.001+01:00'": [3],
        "'2026-03-01 12:00:00'": [2, 3],
        "'2026-03-02'": [],
    }
    for number, (start, loaded) in enumerate(starts.items()):
        source(options=f"source.offset = {start}", name=f"src{number}", topic=topic)
        pipeline(f"SELECT * FROM src{number}", name=f"p{number}", sink=f"t{number}")
        server.execute(f"ALTER PIPELINE p{number} REFRESH")
        assert server.column(f"SELECT n FROM t{number} ORDER BY n") == loaded, start

    server.execute("STOP PIPELINE p3")
    server.wait_for_state("Stopped", "p3")
    server.execute("ALTER STREAMING PIPELINE p3 SET (reset_offsets = '2026-03-01 11:59:59.999')")
    server.execute("ALTER PIPELINE p3 REFRESH")
    assert server.column("SELECT n FROM t3 ORDER BY n") == [1, 2, 3, 9]


@pytest.mark.parametrize(
    ("start", "said"),
    [
        ("20260302", "1970-01-01"),
        ("1772366400", "1970-01-21"),
        ("20260301120000", "in the future"),
        ("2999-01-01", "in the future"),
    ],
)
def test_a_time_that_is_unlikely_to_be_meant_gets_a_warning(server, kafka, load, start, said):
    topic = kafka.create_topic()
    assert said in " ".join(load(topic, reset=start)["warnings"])
    place = f"connector = 'kafka', format = 'json', bootstrap_servers = '{kafka.address}', topic = '{topic}'"
    assert said in warnings(server, f"CREATE TABLE src (n INT) WITH ({place}, source.offset = '{start}')")

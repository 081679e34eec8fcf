"""Outages are waited out; losses stop the pipe and name the way on."""

import re
import shutil

from harness.kafka import Kafka
from harness.readers import iceberg_catalog, iceberg_table, ledger, spark_attached
from harness.wait import until

PAUSE = "ALTER PIPE p SET PIPE_EXECUTION_PAUSED = true"
RESUME = "ALTER PIPE p SET PIPE_EXECUTION_PAUSED = false"


def follow_advice(server, reason):
    server.execute(re.search(r"ALTER PIPE .*", reason).group())


def test_retention_stops_the_pipe_and_valid_records_the_gap(server, kafka, load):
    topic = kafka.create_topic()
    kafka.send(topic, range(100))
    load(topic)
    server.wait_for_count("t", 100)
    server.execute(PAUSE)
    kafka.send(topic, range(100, 600))
    kafka.delete_records(topic, before=500)
    server.execute(RESUME)
    reason = server.wait_for_failure("p")
    assert "offsets 100-499 of partition 0" in reason
    server.restart()
    assert server.describe("p")["invalid_reason"] == reason
    follow_advice(server, reason)
    server.wait_for_count("t", 200)
    assert server.column("SELECT off FROM t ORDER BY off") == [*range(100), *range(500, 600)]
    assert '{"0":[100,500]}' in [
        snapshot.summary["lakepipe.gap"] for snapshot in iceberg_table(server, "t").snapshots()
    ]


def test_a_recreated_topic_is_noticed_even_when_it_has_grown_past_the_position(server, kafka, load):
    topic = kafka.create_topic()
    kafka.send(topic, ["old"] * 10)
    load(topic)
    server.wait_for_count("t", 10)
    kafka.delete_topic(topic)
    kafka.create_topic(name=topic)
    kafka.send(topic, ["new"] * 50)
    reason = server.wait_for_failure("p")
    assert "deleted and created again" in reason
    assert server.value("SELECT count(*) FROM t") == 10
    follow_advice(server, reason)
    server.wait_for_count("t WHERE body = 'new'", 50)


def test_new_partitions_start_at_their_beginning(server, kafka, load):
    topic = kafka.create_topic(2)
    load(topic, reset="latest")
    kafka.add_partitions(topic, 4)
    for partition in range(4):
        kafka.send(topic, ["a", "b"], partition)
    server.wait_for_count("t", 8)


def test_a_broker_outage_is_shown_and_waited_out(server, tmp_path_factory):
    kafka = Kafka(tmp_path_factory.mktemp("outage"))
    try:
        topic = kafka.create_topic()
        server.execute("CREATE TABLE t (off BIGINT)")
        server.execute(
            f"CREATE PIPE p BATCH_INTERVAL_IN_SECONDS = 0.1 AS INSERT INTO t SELECT offset FROM {kafka.read_kafka(topic)}"
        )
        kafka.send(topic, range(10))
        server.wait_for_count("t", 10)
        kafka.stop()
        server.restart()
        until(
            lambda: server.value(
                "SELECT count(*) FROM (SHOW JOBS) WHERE status = 'FAILED' AND query_tag LIKE 'pipe.%'"
            ),
            "a failed job",
        )
        info = server.describe("p")
        assert info["pipe_status"] == "RUNNING" and kafka.address in info["invalid_reason"]
        assert '"timeLag":-1' in info["pipe_latency"]
        kafka.start()
        kafka.send(topic, range(10))
        server.wait_for_count("t", 20)
        until(lambda: server.describe("p")["invalid_reason"] == "", "the reason to clear")
        assert server.column("SELECT off FROM t ORDER BY off") == list(range(20))
    finally:
        kafka.stop()


def test_storage_that_refuses_writes_is_shown_and_waited_out(server, kafka, load):
    topic = kafka.create_topic()
    load(topic)
    blocker = next(server.data.glob("warehouse/public/t-*")) / "data"
    blocker.write_text("a file where the folder should be")
    kafka.send(topic, range(10))
    until(lambda: str(blocker) in server.describe("p")["invalid_reason"], "the trouble to be shown")
    assert server.rows("SELECT status, offset_lag FROM (SHOW PIPES)") == [["RUNNING", 10]]
    blocker.unlink()
    server.wait_for_count("t", 10)
    until(lambda: server.describe("p")["invalid_reason"] == "", "the reason to clear")


def test_rows_that_were_rolled_back_are_loaded_again(server, kafka, load):
    topic = kafka.create_topic()
    kafka.send(topic, range(5))
    load(topic)
    server.wait_for_count("t", 5)
    first = iceberg_table(server, "t").current_snapshot().snapshot_id
    kafka.send(topic, range(5))
    server.wait_for_count("t", 10)
    iceberg_table(server, "t").manage_snapshots().rollback_to_snapshot(first).commit()
    server.wait_for_count("t", 10)
    # REFRESH does not wait for the pipe to notice.
    iceberg_table(server, "t").manage_snapshots().rollback_to_snapshot(first).commit()
    server.execute("ALTER PIPE p REFRESH")
    assert server.column("SELECT off FROM t ORDER BY off") == list(range(10))


def test_the_position_survives_another_engines_commit_and_expiry(server, kafka, load):
    topic = kafka.create_topic()
    kafka.send(topic, range(5))
    load(topic)
    server.wait_for_count("t", 5)
    server.execute(PAUSE)
    table = iceberg_table(server, "t")
    table.overwrite(table.scan().to_arrow())
    table.maintenance.expire_snapshots().by_ids([one.snapshot_id for one in table.snapshots()[:-1]]).commit()
    assert ledger(server, "t") == []
    kafka.send(topic, range(5))
    server.execute(RESUME)
    server.execute("ALTER PIPE p REFRESH")
    assert server.column("SELECT off FROM t ORDER BY off") == list(range(10))


def test_the_table_alone_is_enough_to_go_on(server, kafka, load):
    topic = kafka.create_topic()
    kafka.send(topic, range(5))
    load(topic)
    server.wait_for_count("t", 5)
    server.stop()
    for path in server.data.glob("state.db*"):
        path.unlink()
    kafka.set_group_offset(f"group_{topic}", topic, 0)
    kafka.send(topic, range(5))
    server.start()
    load(topic, reset="none")
    server.execute("ALTER PIPE p REFRESH")
    assert server.column("SELECT off FROM t ORDER BY off") == list(range(10))


def test_a_pipe_whose_table_is_gone_is_invalid(server, kafka, load):
    load(kafka.create_topic())
    iceberg_catalog(server).drop_table("public.t")
    shutil.rmtree(next(server.data.glob("warehouse/public/t-*")))
    server.restart()
    server.execute("CREATE TABLE t (part INT, off BIGINT, body STRING)")
    assert server.column("SELECT status FROM (SHOW PIPES)") == ["INVALID"]
    assert "was dropped" in server.refusal(RESUME).text
    server.execute("DROP PIPE p")


def test_metadata_that_cannot_be_read_at_start_is_waited_out(server, kafka, load):
    topic = kafka.create_topic()
    load(topic)
    server.stop()
    folder = next(server.data.glob("warehouse/public/t-*"))
    away = folder.rename(folder.with_name("away"))
    server.start()
    assert server.describe("p")["pipe_status"] == "RUNNING" and server.describe("p")["invalid_reason"]
    away.rename(folder)
    kafka.send(topic, range(3))
    server.wait_for_count("t", 3)


def test_a_replaced_table_stops_the_pipe(server, kafka, spark, load):
    topic = kafka.create_topic()
    kafka.send(topic, range(3))
    load(topic)
    server.wait_for_count("t", 3)
    spark_attached(spark, server).sql("REPLACE TABLE t USING iceberg AS SELECT * FROM t WHERE off < 0")
    follow_advice(server, server.wait_for_failure("p"))
    server.wait_for_count("t", 3)

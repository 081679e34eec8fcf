"""Outages are waited out; losses stop the pipe and name the way on."""

import json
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


def test_a_truncated_log_and_a_rebuilt_cluster_stop_the_pipe(server, tmp_path):
    (folder := tmp_path / "kafka").mkdir()
    broker = Kafka(folder)

    def while_down(change):
        broker.stop()
        change()
        broker.start()

    def restore(name):
        shutil.rmtree(folder / "logs")
        shutil.copytree(folder / name, folder / "logs")

    try:
        while_down(lambda: shutil.copytree(folder / "logs", folder / "empty"))
        topic = broker.create_topic(config={"flush.messages": "1"})
        broker.send(topic, range(10))
        while_down(lambda: shutil.copytree(folder / "logs", folder / "early"))
        broker.send(topic, range(10, 1000), producer=broker.producer())
        server.execute("CREATE TABLE t (off BIGINT)")
        server.execute(
            "CREATE PIPE p BATCH_INTERVAL_IN_SECONDS = 0.1 RESET_KAFKA_GROUP_OFFSETS = 'earliest' "
            f"AS COPY INTO t FROM (SELECT offset FROM {broker.read_kafka(topic)})"
        )
        server.wait_for_count("t", 1000)

        while_down(lambda: restore("early"))
        reason = server.wait_for_failure("p")
        assert "ends at offset 10, before the position 1000" in reason
        assert server.verify()[0]["status"] == "AHEAD_OF_KAFKA"
        follow_advice(server, reason)
        broker.send(topic, range(5), producer=broker.producer())
        server.wait_for_count("t", 1005)

        server.execute(PAUSE)
        while_down(lambda: restore("empty"))
        broker.create_topic(name=topic)
        broker.send(topic, range(2000), producer=broker.producer())
        server.execute(RESUME)
        reason = server.wait_for_failure("p")
        assert "created again" in reason
        follow_advice(server, reason)
        server.wait_for_count("t", 3005)
    finally:
        broker.stop()


def test_a_warning_comes_before_retention_reaches_the_position(server, kafka, load):
    topic = kafka.create_topic()
    kafka.send(topic, range(200))
    load(topic)
    server.wait_for_count("t", 200)
    server.execute(PAUSE)
    kafka.send(topic, range(5000))
    assert "warning" not in server.describe("p")
    kafka.delete_records(topic, before=150)
    assert "50 offsets short of the 5000 that partition 0" in server.describe("p")["warning"]
    server.execute("ALTER PIPE p REFRESH")
    assert "warning" not in server.describe("p")


def test_a_partition_with_a_large_backlog_does_not_hold_up_a_small_one(server, kafka, load):
    topic = kafka.create_topic(4)
    kafka.send(topic, ["x" * 100] * 100_000, 0)
    kafka.send(topic, range(1000), 2)
    load(topic, "BATCH_SIZE_PER_KAFKA_PARTITION = 5000", interval=1)
    server.wait_for_count("t", 101_000)
    ends = [json.loads(commit["lakepipe.offsets"]) for commit in ledger(server, "t")]
    assert max(number for number, ranges in enumerate(ends) if "2" in ranges) < len(ends) / 2


def test_another_pipes_start_and_failure_leave_a_batch_in_hand_alone(server, kafka, load):
    topic, doomed = kafka.create_topic(), kafka.create_topic()
    kafka.send(topic, range(15_000))
    load(topic, interval=3600)
    load(doomed, name="q")
    kafka.delete_topic(doomed)
    kafka.create_topic(name=doomed)
    server.wait_for_failure("q")
    kafka.send(topic, range(5))
    server.execute("ALTER PIPE p REFRESH")
    assert [commit["lakepipe.offsets"] for commit in ledger(server, "t")] == ['{"0":[0,15005]}']
    assert server.describe("p")["invalid_reason"] == "" and server.verify("PIPE p DEEP")[0]["status"] == "OK"

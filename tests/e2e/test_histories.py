"""Other engines roll back, cherry-pick and expire. Each record still ends up in the table once."""

from pathlib import Path

import pytest

from harness.readers import iceberg_table, spark_attached


@pytest.fixture
def feed(server, kafka, load):
    """Loads more records through a paused pipe, and returns the snapshot that has them."""
    topic = kafka.create_topic()
    load(topic, "PIPE_EXECUTION_PAUSED = true")

    def more(count):
        kafka.send(topic, ["x"] * count)
        server.execute("ALTER PIPE p REFRESH")
        return head(server)

    return more


def head(server):
    return iceberg_table(server, "t").current_snapshot().snapshot_id


def offsets(server):
    return server.column("SELECT off FROM t WHERE off >= 0 ORDER BY off")


def roll_back(server, snapshot):
    iceberg_table(server, "t").manage_snapshots().set_current_snapshot(snapshot).commit()


def insert_and_expire(server, spark, engine):
    if engine == "spark":
        session = spark_attached(spark, server)
        session.sql("INSERT INTO t VALUES (0, -1, 'theirs')")
        session.sql("CALL lakepipe.system.expire_snapshots('public.t', TIMESTAMP '2100-01-01', 1)")
    else:
        table = iceberg_table(server, "t")
        table.append(table.scan(limit=1).to_arrow().set_column(1, "off", [[-1]]))
        table.maintenance.expire_snapshots().by_ids(
            [one.snapshot_id for one in table.snapshots()[:-1]]
        ).commit()
    assert len(iceberg_table(server, "t").snapshots()) == 1


def forget_earlier_versions(server):
    for entry in iceberg_table(server, "t").metadata.metadata_log:
        Path(entry.metadata_file.removeprefix("file://")).unlink(missing_ok=True)


@pytest.mark.parametrize("skipped", [0, 4], ids=["the next commit", "a later commit"])
def test_a_cherry_picked_commit_is_not_loaded_again(server, spark, feed, skipped):
    before = feed(5)
    session = spark_attached(spark, server)
    session.sql("DELETE FROM t WHERE off < 2")
    feed(skipped)
    picked = feed(3)
    session.sql(f"CALL lakepipe.system.rollback_to_snapshot('public.t', {before})")
    session.sql(f"CALL lakepipe.system.cherrypick_snapshot('public.t', {picked})")
    server.execute("OPTIMIZE t")
    feed(2)
    assert offsets(server) == list(range(10 + skipped))
    assert server.verify("PIPE p DEEP")[0]["status"] == "OK"


@pytest.mark.parametrize("engine", ["spark", "pyiceberg"])
def test_a_rollback_is_seen_through_another_engines_expiry(server, spark, feed, engine):
    before = feed(5)
    feed(5)
    roll_back(server, before)
    insert_and_expire(server, spark, engine)
    feed(1)
    assert offsets(server) == list(range(11))


def test_without_any_history_the_files_tell_an_expiry_from_a_rollback(server, spark, feed):
    feed(5)
    insert_and_expire(server, spark, "pyiceberg")
    forget_earlier_versions(server)
    before = feed(5)
    assert offsets(server) == list(range(10))

    feed(5)
    roll_back(server, before)
    insert_and_expire(server, spark, "pyiceberg")
    forget_earlier_versions(server)
    refusal = server.refusal("ALTER PIPE p REFRESH")
    assert refusal.error["code"] == "data_loss" and "may have been rolled back" in refusal.text
    server.execute("ALTER PIPE p SET RESET_KAFKA_GROUP_OFFSETS = 'valid'")
    feed(1)
    assert offsets(server) == [*range(10), 15]


def test_a_rollback_to_a_tagged_compaction_goes_on(server, feed):
    feed(2), feed(2)
    server.execute("OPTIMIZE t")
    tagged = head(server)
    iceberg_table(server, "t").manage_snapshots().create_tag(tagged, "good").commit()
    feed(2), feed(2)
    server.execute("VACUUM t RETAIN 0 HOURS")
    forget_earlier_versions(server)
    assert len(iceberg_table(server, "t").snapshots()) == 2
    roll_back(server, tagged)
    feed(1)
    assert offsets(server) == list(range(9))


def test_a_snapshot_does_not_grow_with_the_partitions(server, kafka, load):
    topic = kafka.create_topic(100)
    load(topic, "PIPE_EXECUTION_PAUSED = true", interval=3600)
    producer = kafka.producer()
    commits = []
    for _ in range(2):
        for partition in range(100):
            producer.produce(topic, b"x", partition=partition)
        assert producer.flush(60) == 0
        server.execute("ALTER PIPE p REFRESH")
        commits.append(head(server))
    assert server.value("SELECT max(length(summary)) FROM (SHOW SNAPSHOTS FOR t)") < 1000
    roll_back(server, commits[0])
    server.execute("ALTER PIPE p REFRESH")
    assert server.rows("SELECT count(*), count(DISTINCT part, off) FROM t") == [[200, 200]]
    assert {(row["status"], row["commits"]) for row in server.verify()} == {("OK", 2)}

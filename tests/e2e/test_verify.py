"""VERIFY passes what is right, and names each kind of damage."""

from pathlib import Path

import pytest

from harness.readers import iceberg_table

PAUSE = "ALTER PIPE p SET PIPE_EXECUTION_PAUSED = true"


@pytest.fixture
def topic(server, kafka, load):
    """Has 30 records in each of two partitions, which the paused pipe p has loaded in three commits."""
    name = kafka.create_topic(2)
    load(name)
    server.execute(PAUSE)
    for _ in range(3):
        for partition in (0, 1):
            kafka.send(name, range(10), partition)
        server.execute("ALTER PIPE p REFRESH")
    return name


def statuses(server, what="PIPE p"):
    return [row["status"] for row in server.verify(what)]


def newest_file(server):
    table = iceberg_table(server, "t")
    files = [task.file for task in table.scan().plan_files()]
    return max(files, key=lambda file: Path(file.file_path.removeprefix("file://")).stat().st_mtime_ns)


def append(server, files, summary=None):
    with (
        iceberg_table(server, "t").transaction() as change,
        change.update_snapshot(summary or {}).fast_append() as snapshot,
    ):
        for file in files:
            snapshot.append_data_file(file)


def test_a_sound_pipe(server, kafka, topic):
    kafka.send(topic, ["not loaded yet"])
    first, second = server.verify()
    assert first | {"not_checked": ""} == {
        "partition": 0, "status": "OK", "detail": None, "ledger_from": 0, "position": 30, "commits": 3, "log_start": 0,
        "log_end": 31, "reread_from": None, "records_reread": None, "rows_compared": None, "flow_records": 60,
        "flow_filtered": 0, "flow_rejected": 0, "flow_rows": 60, "not_checked": "",
    }  # fmt: skip
    assert "DEEP" in second["not_checked"]
    assert (
        server.rows("SELECT status, rows_compared, not_checked FROM (VERIFY PIPE p DEEP)")
        == [["OK", 30, None]] * 2
    )


def test_it_says_what_expiry_retention_and_other_writers_keep_from_it(server, kafka, topic):
    server.execute("INSERT INTO t VALUES (9, 9, 'mine')")
    server.execute("OPTIMIZE t")
    server.execute("VACUUM t RETAIN 0 HOURS")
    kafka.delete_records(topic, before=25)
    first, second = server.verify("PIPE p DEEP")
    assert [(row["status"], row["reread_from"], row["rows_compared"]) for row in (first, second)] == [
        ("OK", 25, 5),
        ("OK", 0, 30),
    ]
    for part in ("ledger_from", "1 rows from other writers", "before reread_from"):
        assert part in first["not_checked"]


def test_a_file_removed_from_storage(server, topic):
    path = Path(newest_file(server).file_path.removeprefix("file://"))
    path.unlink()
    row = server.verify("PIPE p DEEP")[0]
    assert row["status"] == "FILE_MISSING" and path.name in row["detail"]


def test_rows_removed_from_the_table(server, topic):
    iceberg_table(server, "t").delete("part = 1 AND off >= 23")
    assert statuses(server) == ["ROWS_MISSING"] * 2
    assert ["lacks 7 of" in row["detail"] for row in server.verify("PIPE p DEEP")] == [False, True]


def test_a_doubled_commit(server, topic):
    summary = iceberg_table(server, "t").current_snapshot().summary.additional_properties
    append(
        server,
        [newest_file(server)],
        {key: value for key, value in summary.items() if key.startswith("lakepipe.")},
    )
    row = server.verify()[0]
    assert (
        row["status"] == "OVERLAP"
        and "starts at offset 20, but the commit before it ended at 30" in row["detail"]
    )
    assert "FILE_TWICE" in row["detail"] and "COUNT_MISMATCH" in row["detail"]


def test_deep_sees_copied_and_changed_rows(server, topic):
    server.execute("INSERT INTO t SELECT * FROM t WHERE part = 1 AND off < 4")
    assert statuses(server) == ["OK", "OK"] and statuses(server, "PIPE p DEEP") == ["OK", "ROWS_DOUBLED"]
    table = iceberg_table(server, "t")
    row = table.scan("part = 0 AND off = 3").to_arrow()
    table.overwrite(row.set_column(2, "body", [["changed"]]), "part = 0 AND off = 3")
    assert statuses(server) == ["ROWS_DELETED"] * 2
    assert ["ROWS_MISSING" in row["detail"] for row in server.verify("PIPE p DEEP")] == [True, False]


def test_another_writers_rows_do_not_hide_a_deletion(server, topic):
    server.execute("INSERT INTO t SELECT 9, off, body FROM t")
    iceberg_table(server, "t").delete("part = 1 AND off = 5")
    assert statuses(server) == ["ROWS_DELETED"] * 2


def test_records_that_kafka_has_dropped_do_not_excuse_a_copy(server, kafka, topic):
    kafka.delete_records(topic, before=25)
    server.execute("INSERT INTO t SELECT * FROM t WHERE part = 1 AND off < 4")
    assert statuses(server, "PIPE p DEEP") == ["OK", "ROWS_DOUBLED"]


def test_a_gap_is_reported_before_and_after_the_reset_and_outlives_its_snapshot(server, kafka, topic):
    kafka.send(topic, range(20))
    kafka.delete_records(topic, before=45)
    assert statuses(server) == ["EXPIRED", "OK"]
    server.execute("ALTER PIPE p SET RESET_KAFKA_GROUP_OFFSETS = 'valid'")
    server.execute("ALTER PIPE p REFRESH")
    server.execute("VACUUM t RETAIN 0 HOURS")
    assert [row["detail"] for row in server.verify("PIPE p DEEP")] == [
        "RECORDED_GAP: a reset skipped offsets 30-44",
        None,
    ]
    server.execute("ALTER PIPE p SET RESET_KAFKA_GROUP_OFFSETS = 'earliest'")
    assert server.verify()[1]["detail"] == "RECORDED_OVERLAP: a reset went back over offsets 0-29"


def test_deep_starts_where_the_present_query_did(server, kafka, topic):
    server.execute(
        f"CREATE OR REPLACE PIPE p AS COPY INTO t FROM (SELECT partition, offset, 'other' FROM {kafka.read_kafka(topic)})"
    )
    assert statuses(server, "PIPE p DEEP") == ["OK", "OK"]
    kafka.send(topic, range(4))
    server.execute("ALTER PIPE p REFRESH")
    assert [(row["status"], row["rows_compared"]) for row in server.verify("PIPE p DEEP")] == [
        ("OK", 4),
        ("OK", 0),
    ]


def test_a_recreated_topic(server, kafka, topic):
    kafka.delete_topic(topic)
    kafka.create_topic(2, name=topic)
    assert statuses(server, "PIPE p DEEP") == ["TOPIC_REPLACED"] * 2


def test_a_pipeline_with_nested_values_letters_a_filter_and_the_clock(server, kafka, source, pipeline):
    topic = source(
        "n INT, tags ARRAY<STRING>, m MAP<STRING, DECIMAL(9,2)>, s STRUCT<ok: BOOLEAN, at: TIMESTAMP>",
        "bad_data = 'dead_letter'",
    )
    good = {"n": 1, "tags": ["a", None], "m": {"k": 1.5}, "s": {"ok": True, "at": "2026-01-01T00:00:00Z"}}
    kafka.send(topic, [good, good, {"n": 2}, {"n": 0}, "{", {"n": "pear"}])
    pipeline("SELECT *, current_timestamp() AS loaded, uuid() AS id FROM src WHERE n > 0")
    server.wait_for_count("t", 3)
    [row] = server.verify("PIPELINE p DEEP")
    figures = [
        row[name] for name in ("status", "records_reread", "rows_compared", "flow_filtered", "flow_rejected")
    ]
    assert figures == ["OK", 6, 3, 1, 2]
    assert "column loaded" in row["not_checked"] and "column id" in row["not_checked"]


def test_a_lost_dead_letter(server, kafka, source, pipeline):
    kafka.send(source(options="bad_data = 'dead_letter'"), [{"n": 1}, "{"])
    pipeline()
    server.wait_for_count("system.dead_letters", 1)
    iceberg_table(server, "system.dead_letters").delete()
    assert statuses(server, "PIPELINE p DEEP") == ["LETTER_MISSING"]

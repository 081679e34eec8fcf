import os
import time

import pyarrow
import pytest

from harness.readers import iceberg_catalog, iceberg_table, spark_attached
from harness.wait import until, until_equal


def files(server, name="t"):
    return {
        path.name
        for path in server.data.glob(f"warehouse/public/{name}*/**/*")
        if path.suffix in (".parquet", ".avro")
    }


def reachable(table):
    names = set()
    for snapshot in table.snapshots():
        names.add(snapshot.manifest_list)
        for manifest in snapshot.manifests(table.io):
            names |= {
                manifest.manifest_path,
                *(entry.data_file.file_path for entry in manifest.fetch_manifest_entry(table.io)),
            }
    return {name.rpartition("/")[2] for name in names}


def head(server, column, name="t"):
    return server.value(f"SELECT {column} FROM (SHOW SNAPSHOTS FOR {name}) WHERE refs LIKE '%main%'")


def insert(server, numbers, name="t"):
    for n in numbers:
        server.execute(f"INSERT INTO {name} VALUES ({n})")


def test_optimize_vacuum_and_time_travel(server, spark):
    server.execute(
        "CREATE TABLE t (n INT) PARTITIONED BY (truncate(10, n)) PROPERTIES ('lakepipe.maintenance.enabled' = 'false')"
    )
    insert(server, [1, 2, 11])
    tagged, at = head(server, "snapshot_id"), head(server, "committed_at")
    iceberg_table(server, "t").manage_snapshots().create_tag(tagged, "kept").create_branch(
        tagged, "side"
    ).commit()
    until(lambda: server.value(f"SELECT now() > TIMESTAMP '{at}' + INTERVAL 1 MILLISECOND"))
    insert(server, [3, 12, 21])
    server.execute("ALTER TABLE t ADD COLUMN later INT")
    assert server.rows("OPTIMIZE t")[0][:2] == [5, 2] and server.rows("OPTIMIZE t")[0][:2] == [0, 0]
    assert (head(server, "operation"), head(server, "total_records"), head(server, "total_data_files")) == (
        "replace",
        6,
        3,
    )
    for version in (f"VERSION AS OF {tagged}", "FOR VERSION AS OF 'kept'", f"TIMESTAMP AS OF '{at}'"):
        assert server.rows(f"SELECT * FROM t {version} AS old ORDER BY old.n") == [[1], [2], [11]]
    assert server.rows("SELECT * FROM t VERSION AS OF 'side' WHERE n = 1") == [[1, None]]

    assert server.rows("VACUUM t") == [[0, 0, 0]]
    assert server.rows("VACUUM t RETAIN 0 HOURS")[0][0] >= 5
    table = iceberg_table(server, "t")
    assert len(table.snapshots()) == 2 and files(server) == reachable(table)
    assert (
        table.scan(snapshot_id=tagged).to_arrow().num_rows == 3
        and table.scan("n = 12").to_arrow().num_rows == 1
    )
    assert spark_attached(spark, server).sql("SELECT sum(n), count(*) FROM t WHERE n < 20").first() == (29, 5)
    assert "expired" in server.refusal("SELECT * FROM t TIMESTAMP AS OF '2020-01-01'").text


def test_a_busy_table_stays_small_by_itself_and_loses_nothing(server, kafka, load):
    topic = kafka.create_topic()
    kafka.send(topic, map(str, range(600)))
    load(topic, "BATCH_SIZE_PER_KAFKA_PARTITION = 1")
    server.execute("ALTER PIPE p REFRESH")
    until(lambda: head(server, "total_data_files") < 40, "maintenance")
    table = iceberg_table(server, "t")
    assert (
        sorted(table.scan().to_arrow()["off"].to_pylist()) == list(range(600))
        and len(table.current_snapshot().manifests(table.io)) < 50
    )
    assert len(list(server.data.glob("warehouse/public/t-*/metadata/*.json"))) <= 102
    assert server.column(
        "SELECT DISTINCT status FROM information_schema.job_history WHERE job_type = 'MAINTENANCE'"
    ) == ["SUCCEED"]

    server.execute("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = true")
    server.execute("INSERT INTO t VALUES (0, -1, '')")
    server.execute("VACUUM t RETAIN 0 SECONDS")
    assert files(server) == reachable(iceberg_table(server, "t"))
    kafka.send(topic, ["last"])
    server.execute("ALTER PIPE p REFRESH")
    assert server.rows("SELECT count(*), count(DISTINCT off) FROM t") == [[602, 602]]


def test_standard_properties_and_other_engines_tables_are_respected(server):
    iceberg_catalog(server).create_table("public.theirs", pyarrow.schema([("n", pyarrow.int32())]))
    server.execute(
        "CREATE TABLE aged (n INT) PROPERTIES ('history.expire.max-snapshot-age-ms' = '1', 'history.expire.min-snapshots-to-keep' = '7')"
    )
    server.execute(
        "CREATE TABLE shared (n INT) PROPERTIES ('gc.enabled' = 'false', 'history.expire.max-snapshot-age-ms' = '1')"
    )
    for name in ("theirs", "shared", "aged"):
        insert(server, range(26), name)
    until(lambda: len(server.rows("SHOW SNAPSHOTS FOR aged")) in range(7, 11), "expiry")
    until(lambda: head(server, "total_data_files", "shared") < 5, "compaction")
    assert head(server, "total_data_files", "theirs") == 26 < len(server.rows("SHOW SNAPSHOTS FOR shared"))
    assert "gc.enabled" in server.refusal("VACUUM shared").text
    server.execute("ALTER TABLE theirs SET PROPERTIES ('lakepipe.maintenance.enabled' = 'true')")
    insert(server, range(25), "theirs")
    until(lambda: head(server, "total_data_files", "theirs") < 5, "compaction")


def test_manifests_are_merged_where_files_cannot_be(server):
    server.execute(
        "CREATE TABLE t (n INT) PARTITIONED BY (n) PROPERTIES ('commit.manifest.min-count-to-merge' = '20')"
    )
    insert(server, range(25))
    until_equal(lambda: head(server, "operation"), "replace")
    table = iceberg_table(server, "t")
    assert (
        len(table.current_snapshot().manifests(table.io)) == 1
        and len(list(table.scan("n = 7").plan_files())) == 1
    )
    assert sorted(table.inspect.entries()["sequence_number"].to_pylist()) == list(range(1, 26))


def test_only_our_own_orphans_go_and_never_a_batch_in_flight(server, kafka, source, pipeline):
    topic = source()
    server.execute("CREATE TABLE t WITH (connector = 'iceberg', rolling_policy.file_size = '1KB')")
    pipeline(options="checkpoint_interval = '1 hour'")
    kafka.send(topic, [{"n": n} for n in range(5000)])
    crashed = until(lambda: list(server.data.glob("warehouse/public/t-*/data/*")), "a file")[0]
    server.restart(crash=True)
    foreign = crashed.with_name("00000-0-spark.parquet")
    foreign.write_text("in flight elsewhere")
    os.utime(foreign, (time.time() - 10**6,) * 2)
    until(lambda: len(list(crashed.parent.iterdir())) > 2, "the batch to be read again")
    assert server.rows("VACUUM t")[0][2] == 0 and server.rows("VACUUM t RETAIN 0 HOURS")[0][2] == 1
    server.execute("STOP PIPELINE p")
    written = server.wait_for_state("Stopped")["rows_written"]
    assert (
        foreign.exists()
        and not crashed.exists()
        and iceberg_table(server, "t").scan().to_arrow().num_rows == written > 0
    )


@pytest.mark.parametrize("back_to", [0, 1], ids=["before the pipe", "its start"])
def test_expiry_does_not_hide_a_rollback(server, kafka, load, back_to):
    topic = kafka.create_topic()
    server.execute("CREATE TABLE t AS SELECT 0 AS part, -1L AS off, '' AS body")
    kafka.send(topic, ["a"])
    load(topic, "PIPE_EXECUTION_PAUSED = true")
    server.execute("ALTER PIPE p REFRESH")
    table = iceberg_table(server, "t")
    table.manage_snapshots().rollback_to_snapshot(table.snapshots()[back_to].snapshot_id).commit()
    server.execute("INSERT INTO t VALUES (0, -2, '')")
    server.execute("VACUUM t RETAIN 0 HOURS")
    if back_to == 0:
        assert "rolled back" in server.refusal("ALTER PIPE p REFRESH").text
    else:
        server.execute("ALTER PIPE p REFRESH")
        assert sorted(server.column("SELECT off FROM t")) == [-2, -1, 0]


def test_expiry_after_a_rollback_spares_the_files_of_older_snapshots(server):
    server.execute("CREATE TABLE t (n INT) PROPERTIES ('history.expire.min-snapshots-to-keep' = '3')")
    insert(server, [1, 2, 3])
    good = head(server, "snapshot_id")
    insert(server, [4])
    iceberg_table(server, "t").manage_snapshots().rollback_to_snapshot(good).commit()
    assert server.rows("VACUUM t RETAIN 0 HOURS")[0][0] >= 1
    table = iceberg_table(server, "t")
    assert files(server) == reachable(table)
    assert sorted(table.scan().to_arrow()["n"].to_pylist()) == [1, 2, 3]


def test_expiry_spares_the_files_of_neighbouring_tags(server):
    server.execute("CREATE TABLE t (n INT)")
    for n in (1, 2):
        insert(server, [n])
        iceberg_table(server, "t").manage_snapshots().create_tag(
            head(server, "snapshot_id"), f"v{n}"
        ).commit()
    insert(server, [3])
    server.execute("OPTIMIZE t")
    server.execute("VACUUM t RETAIN 0 HOURS")
    assert files(server) == reachable(iceberg_table(server, "t"))
    assert server.column("SELECT n FROM t VERSION AS OF 'v2' ORDER BY n") == [1, 2]


def test_expiry_leaves_a_file_that_is_borrowed_from_another_table(server):
    server.execute("CREATE TABLE lender AS SELECT 1 AS n")
    server.execute("CREATE TABLE t AS SELECT 2 AS n")
    [task] = iceberg_table(server, "lender").scan().plan_files()
    with (
        iceberg_table(server, "t").transaction() as change,
        change.update_snapshot().fast_append() as snapshot,
    ):
        snapshot.append_data_file(task.file)
    assert server.rows("OPTIMIZE t")[0][:2] == [2, 1]
    server.execute("VACUUM t RETAIN 0 HOURS")
    assert iceberg_table(server, "lender").scan().to_arrow()["n"].to_pylist() == [1]


@pytest.mark.parametrize(
    "text", ["concat(n, repeat('x', 4000000))", "repeat('x', 4000000)"], ids=["distinct", "alike"]
)
def test_large_rows_are_compacted_and_scanned_a_few_at_a_time(server, restart_with, text):
    server.execute(
        "CREATE TABLE t (n INT, text STRING) TBLPROPERTIES ('lakepipe.maintenance.enabled' = 'false')"
    )
    for start in range(0, 120, 20):
        server.execute(
            f"INSERT INTO t SELECT n, {text} FROM (SELECT explode(sequence({start}, {start + 19})) AS n)"
        )
    restart_with("--memory-limit", "256MB")
    idle = server.peak_memory()
    assert server.rows("OPTIMIZE t")[0][:2] == [6, 1]
    assert server.rows("SELECT sum(n), min(length(text)) >= 4000000 FROM t") == [[sum(range(120)), True]]
    assert server.peak_memory() - idle < 240 << 20


def test_a_reader_has_an_hour_after_its_snapshot_has_expired(server):
    server.execute("CREATE TABLE t (n INT) PROPERTIES ('lakepipe.maintenance.max-snapshots' = '8')")
    insert(server, range(3))
    opened = iceberg_table(server, "t")
    insert(server, range(3, 30))
    server.execute("OPTIMIZE t")
    insert(server, range(30, 60))
    until(
        lambda: not iceberg_table(server, "t").snapshot_by_id(opened.metadata.current_snapshot_id), "expiry"
    )
    # A compaction that the restart cut short would leave a true orphan.
    server.execute("OPTIMIZE t")
    server.restart()
    for path in server.data.glob("warehouse/public/t-*/**/*"):
        os.utime(path, (0, 0))
    assert server.rows("VACUUM t")[0][1:] == [0, 0]
    assert sorted(opened.scan().to_arrow()["n"].to_pylist()) == [0, 1, 2]

    for path in server.data.glob("warehouse/public/t-*/expired/*"):
        when, _, rest = path.name.partition("-")
        path.rename(path.with_name(f"{int(when) - 3_600_000}-{rest}"))
    assert server.rows("VACUUM t")[0][1] > 50
    assert files(server) == reachable(iceberg_table(server, "t"))


def test_by_default_the_last_hour_of_snapshots_stays(server):
    server.execute("CREATE TABLE t (n INT)")
    insert(server, range(230))
    assert server.rows("VACUUM t")[0][0] == 0
    assert len(iceberg_table(server, "t").snapshots()) >= 230


def test_a_step_that_fails_does_not_stop_the_others(server):
    server.execute("CREATE TABLE t (n INT) PROPERTIES ('commit.manifest.min-count-to-merge' = '20')")
    insert(server, [0])
    [damaged] = server.data.glob("warehouse/public/t-*/data/*")
    damaged.write_text("no Parquet")
    insert(server, range(1, 25))
    jobs = "SELECT status FROM information_schema.job_history WHERE job_type = 'MAINTENANCE' ORDER BY 1"
    until_equal(lambda: server.column(jobs), ["FAILED", "SUCCEED"])
    table = iceberg_table(server, "t")
    assert len(table.current_snapshot().manifests(table.io)) == 1

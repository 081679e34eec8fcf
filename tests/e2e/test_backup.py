"""A copied data directory is refused, and a backup gives a server that shares no file with the original."""

import contextlib
import io
import itertools
import json
import shutil
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.avro.encoder import BinaryEncoder
from pyiceberg.avro.file import AvroFile
from pyiceberg.io.pyarrow import PyArrowFileIO

from harness.cluster import Cluster, wait_for_spread
from harness.readers import iceberg_table, rows_by_reader, spark_attached
from harness.releases import BROKER, FIXTURES, replace_in_definitions, the_place
from harness.server import Server, lakepipe
from harness.wait import until


@contextlib.contextmanager
def serving(folder, *flags, **options):
    server = Server(folder, *flags, **options)
    try:
        yield server
    finally:
        server.stop()


def succeeds(*arguments, **environment):
    done = lakepipe(*arguments, **environment)
    assert done.returncode == 0, done.stderr


def fails(*arguments, **environment):
    done = lakepipe(*arguments, **environment)
    assert done.returncode == 1, done.stdout + done.stderr
    return done.stderr


def copy(data, folder):
    folder.mkdir()
    subprocess.run(["cp", "-a", data, folder / "data"], check=True)
    return folder


def assert_refused(folder, way_out, *flags, **options):
    with (
        pytest.raises(AssertionError, match=f"(?s)copied or moved.*{way_out}"),
        serving(folder, *flags, **options),
    ):
        pass


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def back_up_and_restore(server, tmp_path):
    succeeds("backup", "--data-dir", server.data, "--to", tmp_path / "backup")
    succeeds("restore", "--from", tmp_path / "backup", "--data-dir", tmp_path / "restored/data")
    return tmp_path / "restored"


def test_a_copy_is_refused_and_can_be_restored(server, tmp_path):
    server.execute("CREATE TABLE t (n INT)")
    for n in range(3):
        server.execute(f"INSERT INTO t VALUES ({n})")
    server.stop()
    copied = copy(server.data, tmp_path / "copy")
    files = contents(server.data / "warehouse")
    assert_refused(copied, "lakepipe restore")
    assert "lakepipe restore" in fails("adopt", "--data-dir", copied / "data")
    assert "lakepipe restore" in fails("backup", "--data-dir", copied / "data", "--to", tmp_path / "backup")

    succeeds("restore", "--from", copied / "data", "--data-dir", tmp_path / "own/data")
    with serving(tmp_path / "own") as own:
        own.execute("OPTIMIZE t")
        assert own.rows("VACUUM t RETAIN 0 HOURS")[0][1] > 0
        assert own.value("SELECT sum(n) FROM t") == 3
    assert contents(server.data / "warehouse") == files

    # A link leads to the same files, so it is no copy.
    shutil.rmtree(copied / "data")
    (copied / "data").symlink_to(server.data)
    with serving(copied) as linked:
        assert linked.value("SELECT sum(n) FROM t") == 3


@pytest.mark.parametrize("is_older", [False, True])
def test_so_is_one_whose_tables_are_elsewhere(tmp_path, is_older):
    flags = "--warehouse", str(tmp_path / "lake")
    with serving(tmp_path, *flags) as original:
        original.execute("CREATE TABLE t AS SELECT 1 AS n")
    if is_older:
        (original.data / "place.json").unlink(missing_ok=True)
    moved = copy(original.data, tmp_path / "moved")
    assert_refused(moved, "lakepipe adopt", *flags)
    with serving(tmp_path, *flags):
        assert is_older or "still in" in fails("adopt", "--data-dir", moved / "data")
    shutil.rmtree(original.data)
    succeeds("adopt", "--data-dir", moved / "data")
    with serving(moved, *flags) as server:
        assert server.column("SELECT n FROM t") == [1]


def test_so_is_a_copy_of_a_cluster_s_database(cluster, postgres):
    original = cluster.add()
    original.execute("CREATE TABLE t AS SELECT 1 AS n")
    original.stop()
    name = cluster.state.rpartition("/")[2]
    postgres.query(postgres.url(), f"CREATE DATABASE {name}_copy TEMPLATE {name}")
    copied = postgres.url(f"{name}_copy")
    with pytest.raises(AssertionError, match="(?s)is a copy.*lakepipe adopt"):
        cluster.add(state=copied)
    succeeds("adopt", "--state", copied)
    assert cluster.add(state=copied).column("SELECT n FROM t") == [1]


def test_a_moved_directory_of_every_release_is_refused_and_can_be_restored(kafka, tmp_path):
    for path in sorted(FIXTURES.glob("*.tar.gz")):
        answers = json.loads(path.with_suffix("").with_suffix(".json").read_text())
        with the_place() as place, tarfile.open(path) as archive:
            archive.extractall(place, filter="data")
            replace_in_definitions(BROKER, kafka.address)
            moved = copy(place / "data", tmp_path / path.name)
            shutil.rmtree(place / "data")
            assert_refused(moved, "lakepipe restore")
            succeeds("restore", "--from", moved / "data", "--data-dir", moved / "restored/data")
            shutil.rmtree(moved / "data")
            with serving(moved / "restored") as server:
                assert {question: server.rows(question) for question in answers} == answers, path.name


def test_a_backup_leaves_a_released_directory_to_its_release(tmp_path):
    with the_place() as place, tarfile.open(FIXTURES / "0.1.0.tar.gz") as archive:
        archive.extractall(place, filter="data")
        before = (place / "data/state.db").read_bytes()
        succeeds("backup", "--data-dir", place / "data", "--to", tmp_path / "backup")
        assert (place / "data/state.db").read_bytes() == before


def test_a_backup_of_a_busy_server_goes_on_exactly_once(server, kafka, load, tmp_path):
    topic = kafka.create_topic()
    load(topic, "MAX_SKIP_BATCH_COUNT_ON_ERROR = 1000000")
    sent = itertools.count()
    finished = threading.Event()

    def keep_busy():
        # Each VACUUM may make the backup start again, which it does 20 times at most.
        vacuums_beside_it = 0
        while not finished.is_set():
            kafka.send(topic, [str(next(sent)), b"\xff"])
            server.execute("OPTIMIZE t")
            if vacuums_beside_it < 12:
                server.execute("VACUUM t RETAIN 0 HOURS")
                vacuums_beside_it += (tmp_path / "backup").exists()

    with ThreadPoolExecutor() as pool:
        busy = pool.submit(keep_busy)
        try:
            until(lambda: server.value("SELECT count(*) FROM system.dead_letters") > 10, "some commits")
            restored = back_up_and_restore(server, tmp_path)
        finally:
            finished.set()
        busy.result()
    server.stop()
    shutil.rmtree(server.data)
    shutil.rmtree(tmp_path / "backup")
    count = next(sent)
    with serving(restored) as new:
        new.execute("ALTER PIPE p REFRESH")
        assert sorted(map(int, iceberg_table(new, "t").scan().to_arrow()["body"].to_pylist())) == [
            *range(count)
        ]
        assert sorted(new.column("SELECT offset FROM (SHOW DEAD LETTERS FOR PIPE p)")) == [
            *range(1, 2 * count, 2)
        ]
        assert {row["status"] for row in new.verify("PIPE p DEEP")} == {"OK"}
        assert new.rows("SHOW JOBS WHERE job_text LIKE 'CREATE PIPE p%'")


def test_what_other_engines_wrote_is_restored_too(server, spark, tmp_path):
    server.execute("CREATE TABLE t (n BIGINT, kind STRING) PARTITIONED BY (kind)")
    server.execute("INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'b')")
    session = spark_attached(spark, server)
    session.sql("ALTER TABLE t CREATE TAG whole")
    session.sql("ALTER TABLE t SET TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')")
    session.sql("DELETE FROM t WHERE n = 2")
    pq.write_table(pa.table({"n": [4], "kind": ["c"]}), tmp_path / "added.parquet")
    iceberg_table(server, "t").add_files([str(tmp_path / "added.parquet")])
    restored = back_up_and_restore(server, tmp_path)
    server.stop()
    shutil.rmtree(server.data)
    (tmp_path / "added.parquet").unlink()
    with serving(restored) as new:
        assert new.column("SELECT n FROM t ORDER BY n") == [1, 3, 4]
        assert sorted(iceberg_table(new, "t").scan().to_arrow()["n"].to_pylist()) == [1, 3, 4]
        session = spark_attached(spark, new)
        assert [row.n for row in session.sql("SELECT n FROM t ORDER BY n").collect()] == [1, 3, 4]
        assert session.sql("SELECT sum(n) FROM t VERSION AS OF 'whole'").collect()[0][0] == 6


@pytest.mark.parametrize("version", [2, 3])
def test_deleted_rows_stay_deleted_after_a_restore(server, spark, tmp_path, version):
    server.execute(
        f"CREATE TABLE t PARTITIONED BY (bucket(2, n)) TBLPROPERTIES ('format-version' = '{version}', "
        "'lakepipe.maintenance.enabled' = 'false') AS SELECT explode(sequence(1, 20)) AS n"
    )
    server.execute("DELETE FROM t WHERE n % 3 = 0")
    server.execute("CREATE VIEW v AS SELECT n FROM t")
    expected = [[n] for n in range(1, 21) if n % 3]
    with serving(back_up_and_restore(server, tmp_path)) as restored:
        server.execute("DROP TABLE t")
        assert restored.rows("SELECT n FROM v ORDER BY n") == expected
        assert list(rows_by_reader(restored, spark).values()) == [expected] * 3


def add_to_header(path, key, value):
    """Puts a block of one entry at the start of an Avro file's map."""
    block = io.BytesIO()
    encoder = BinaryEncoder(block)
    encoder.write_int(1)
    encoder.write_utf8(key)
    encoder.write_utf8(value)
    old = path.read_bytes()
    path.write_bytes(old[:4] + block.getvalue() + old[4:])


def header_of(manifest_list):
    with AvroFile(PyArrowFileIO().new_input(manifest_list)) as file:
        return file.header.meta


def test_files_that_only_positions_name_follow(server, tmp_path):
    staged = server.data / "warehouse/system/staged/letters.parquet"
    staged.parent.mkdir()
    staged.write_text("letters")
    position = json.dumps({"file": f"file://{staged}"})
    server.execute("CREATE TABLE t AS SELECT 1 AS n")
    with iceberg_table(server, "t").transaction() as change:
        change.set_properties({"lakepipe.example": position})
    table = iceberg_table(server, "t")
    manifest_list = Path(table.current_snapshot().manifest_list.removeprefix("file://"))
    add_to_header(manifest_list, "lakepipe.example", position)
    for name in "t", "system.dead_letters":
        garbage = Path(iceberg_table(server, name).location().removeprefix("file://")) / "expired/example.txt"
        garbage.parent.mkdir(exist_ok=True)
        garbage.write_text("[]")

    restored = back_up_and_restore(server, tmp_path)
    assert not list((tmp_path / "backup").rglob("expired"))
    moved = restored / "data/warehouse/system/staged/letters.parquet"
    assert moved.read_text() == "letters"
    with serving(restored) as new:
        table = iceberg_table(new, "t")
        for texts in table.properties, header_of(table.current_snapshot().manifest_list):
            assert json.loads(texts["lakepipe.example"]) == {"file": f"file://{moved}"}


def test_mistakes_change_nothing(server, tmp_path):
    server.execute("CREATE TABLE t AS SELECT 1 AS n")
    backup, new = tmp_path / "backup", tmp_path / "new"
    assert "no server's data directory" in fails("backup", "--data-dir", new, "--to", backup)
    succeeds("backup", "--data-dir", server.data, "--to", backup)
    files = contents(backup)
    assert "not empty" in fails("backup", "--data-dir", server.data, "--to", backup)
    assert "not empty" in fails("restore", "--from", backup, "--data-dir", server.data)
    assert "not empty" in fails(
        "restore", backup, "--data-dir", new, "--warehouse", server.data / "warehouse"
    )
    assert "lakepipe backup" in fails("restore", "--from", server.data, "--data-dir", new)
    assert "neither" in fails("restore", "--from", tmp_path / "nothing", "--data-dir", new)
    assert contents(backup) == files and not new.exists()
    assert "is a backup" in fails("serve", "--data-dir", backup, "--http", "127.0.0.1:0")

    [data_file] = backup.rglob("*.parquet")
    data_file.write_bytes(data_file.read_bytes()[:-1])
    assert "table public.t" in fails("restore", "--from", backup, "--data-dir", new)
    data_file.unlink()
    assert "table public.t" in fails("restore", "--from", backup, "--data-dir", new)
    assert not contents(new)
    [data_file] = server.data.rglob("*.parquet")
    data_file.unlink()
    assert data_file.name in fails("backup", "--data-dir", server.data, "--to", new)
    assert not contents(new)


def test_a_cluster_on_s3_is_restored_beside_the_original(cluster, kafka, postgres, s3, tmp_path):
    topic = kafka.create_topic(2)
    original = cluster.add()
    original.execute("CREATE TABLE t (n INT)")
    original.execute(
        "CREATE PIPE p BATCH_INTERVAL_IN_SECONDS = 0.1 RESET_KAFKA_GROUP_OFFSETS = earliest AS "
        f"INSERT INTO t SELECT value::string::int FROM {kafka.read_kafka(topic)}"
    )
    kafka.send(topic, ["1", "pear"])
    original.wait_for_count("t", 1)
    backup = f"{cluster.warehouse}-backup"
    place = cluster.storage[2:]
    succeeds("backup", "--state", cluster.state, "--to", backup, *place, **cluster.keys)

    (tmp_path / "twin").mkdir()
    twin = Cluster(tmp_path / "twin", postgres.new_database(), s3)
    assert "already holds" in fails("restore", backup, "--state", cluster.state, *twin.storage, **twin.keys)
    succeeds("restore", backup, "--state", twin.state, *twin.storage, **twin.keys)
    try:
        nodes = original, twin.add()
        kafka.send(topic, ["2"])
        kafka.send(topic, ["3"], 1)
        for node in nodes:
            wait_for_spread([node], 2)
            node.wait_for_count("t", 3)
            assert node.column("SELECT offset FROM (SHOW DEAD LETTERS FOR PIPE p)") == [1]
        assert all(
            task.file.file_path.startswith(twin.warehouse) for task in twin.table("t").scan().plan_files()
        )
    finally:
        twin.stop()

    succeeds("restore", backup, "--data-dir", tmp_path / "data", *place, **cluster.keys)
    with serving(tmp_path) as lone:
        lone.wait_for_count("t", 3)

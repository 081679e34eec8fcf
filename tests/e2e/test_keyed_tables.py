"""A keyed table holds each key's last change, whatever happens to the server, its index and the table."""

import random
import re
import shutil
import threading
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.cluster import shares
from harness.readers import iceberg_table, ledger, rows_by_reader, spark_attached, spark_on_rest
from harness.server import HTTP
from harness.wait import until, until_equal

COLUMNS = "id INT, shard INT, n INT, PRIMARY KEY (id)"


class Feed:
    """Random changes as Debezium sends them. An update may move a row to another shard."""

    def __init__(self, kafka, keys=300, partitions=3):
        seed = random.randrange(1 << 32)
        print("seed", seed)
        self.kafka, self.keys, self.partitions = kafka, keys, partitions
        self.topic = kafka.create_topic(partitions)
        self.chance, self.rows, self.counts = random.Random(seed), {}, Counter()

    def start(self, server, table="t"):
        server.execute(
            f"CREATE TABLE src ({COLUMNS}) WITH (connector = 'kafka', format = 'debezium_json', "
            f"bootstrap_servers = '{self.kafka.address}', topic = '{self.topic}', source.offset = 'earliest')"
        )
        server.execute(
            "CREATE STREAMING PIPELINE p WITH (checkpoint_interval = '200 ms', parallelism = 2) "
            f"AS INSERT INTO {table} SELECT * FROM src"
        )

    def change(self, count):
        by_partition = {partition: [] for partition in range(self.partitions)}
        for id in self.chance.choices(range(self.keys), k=count):
            op = "c" if id not in self.rows else self.chance.choice("uuud")
            self.counts[op] += 1
            self.rows[id] = {"id": id, "shard": self.chance.randrange(3), "n": self.counts.total()}
            image = {"before": {"id": self.rows.pop(id)["id"]}} if op == "d" else {"after": self.rows[id]}
            by_partition[id % self.partitions].append(image | {"op": op})
        for partition, changes in by_partition.items():
            self.kafka.send(self.topic, changes, partition)

    def expected(self):
        return [list(self.rows[id].values()) for id in sorted(self.rows)]

    def check(self, server, table="t"):
        server.execute("ALTER PIPELINE p REFRESH")
        assert server.rows(f"SELECT * FROM {table} ORDER BY id") == self.expected()
        assert statuses(server) == {"OK"}, server.verify("PIPELINE p DEEP")


def statuses(server, what="PIPELINE p DEEP"):
    return {row["status"] for row in server.verify(what)}


def metric(server, name):
    with HTTP.open(server.url + "/metrics") as answer:
        return float(re.findall(rf"^lakepipe_flow_{name}{{.*}} (\S+)$", answer.read().decode(), re.M)[0])


def wait_for_commit(server, table="t"):
    def snapshot():
        return server.value(f"SELECT max(committed_at) FROM (SHOW SNAPSHOTS FOR {table})")

    before = snapshot()
    until(lambda: snapshot() != before, "a commit")


@pytest.fixture
def beside():
    """Calls a function again and again on another thread, until the returned one is called."""
    ends = []

    def start(work, pause):
        done = threading.Event()

        def repeat():
            while not done.wait(pause):
                work()

        running = ThreadPoolExecutor().submit(repeat)
        ends.append(done)
        return lambda: (done.set(), running.result())

    yield start
    for done in ends:
        done.set()


@pytest.mark.parametrize("version", [2, 3])
def test_every_engine_reads_the_last_changes_after_sigkills(server, kafka, spark, beside, version):
    feed = Feed(kafka)
    server.execute(
        f"CREATE TABLE t ({COLUMNS}) PARTITIONED BY (shard) TBLPROPERTIES ('format-version' = '{version}')"
    )
    feed.start(server)
    end = beside(lambda: feed.change(40), 0.03)
    for _ in range(4):
        wait_for_commit(server)
        server.execute("OPTIMIZE t")
        wait_for_commit(server)
        server.restart(crash=True)
    end()
    feed.check(server)
    for reader, rows in rows_by_reader(server, spark).items():
        assert rows == feed.expected(), reader
    deletes = spark_attached(spark, server).sql("SELECT content, file_format FROM public.t.all_delete_files")
    assert set(map(tuple, deletes.collect())) == {(1, "PARQUET" if version == 2 else "PUFFIN")}
    for word, op in {"inserted": "c", "updated": "u", "deleted": "d"}.items():
        assert (
            sum(int(commit[f"lakepipe.rows-{word}"] or 0) for commit in ledger(server, "t"))
            == feed.counts[op]
        )
        assert metric(server, f"rows_{word}_total") == feed.counts[op]


@pytest.mark.parametrize("version", [2, 3])
def test_sparks_compaction_and_deletes_while_it_loads_into_a_rest_catalog(
    server, kafka, spark, rest, beside, version
):
    feed, namespace = Feed(kafka), f"ns_{uuid.uuid4().hex}"
    table, engine = f"lake.{namespace}.t", spark_on_rest(spark, rest.local_url)
    server.execute(f"CREATE CATALOG lake WITH (uri = '{rest.local_url}')")
    server.execute(f"CREATE SCHEMA lake.{namespace}")
    server.execute(
        f"CREATE TABLE {table} ({COLUMNS}) TBLPROPERTIES ('format-version' = '{version}', "
        "'write.delete.mode' = 'merge-on-read', 'lakepipe.maintenance.enabled' = 'false')"
    )
    server.execute(f"INSERT INTO {table} SELECT explode(sequence(-9, -1)), 0, 0")
    feed.start(server, table)

    def lands(sql):
        """Spark gives up if rows of its files go or it loses five races, so changes pause after that."""
        end = beside(lambda: feed.change(20), 0.05)
        wait_for_commit(server, table)
        try:
            engine.sql(sql).collect()
        except Exception as error:
            assert re.search("CommitFailed|Cannot commit|conflicting|concurrently", str(error)), error
            end()
            server.execute("ALTER PIPELINE p REFRESH")
            engine.sql(sql).collect()
        end()

    for low in (-3, -6, -9):
        lands(f"CALL system.rewrite_data_files('{namespace}.t', options => map('rewrite-all', 'true'))")
        lands(f"DELETE FROM {table} WHERE id BETWEEN {low} AND -1")
    feed.change(300)
    server.execute("ALTER PIPELINE p REFRESH")
    assert [list(row) for row in engine.table(table).orderBy("id").collect()] == feed.expected()

    # A key that Spark has deleted is new again.
    engine.sql(f"DELETE FROM {table} WHERE id % 2 = 0")
    feed.rows = {id: row for id, row in feed.rows.items() if id % 2}
    feed.change(300)
    server.execute("ALTER PIPELINE p REFRESH")
    assert server.rows(f"SELECT * FROM {table} ORDER BY id") == feed.expected()


def test_an_index_that_is_lost_damaged_or_ahead_of_the_table(server, kafka):
    feed = Feed(kafka, keys=30_000)
    server.execute(f"CREATE TABLE t ({COLUMNS})")
    feed.start(server)
    feed.change(30_000)
    feed.check(server)
    assert metric(server, "key_index_bytes") >= 24 * len(feed.rows)
    cache = server.data / "cache"

    def garble(pattern):
        files = list(cache.rglob(pattern))
        assert files
        for file in files:
            text = file.read_bytes()
            file.write_bytes(text[:999] + bytes(4000) + text[4999:] if len(text) > 4999 else b"?")

    for harm in (lambda: shutil.rmtree(cache), lambda: garble("*.run"), lambda: garble("*.*")):
        server.kill()
        harm()
        server.start()
        feed.change(2000)
        feed.check(server)
    assert "is made again" in server.log.read_text()
    shutil.rmtree(cache)
    feed.change(20_000)
    feed.check(server)

    # The position goes back with the rows, so the changes are applied again.
    snapshot = iceberg_table(server, "t").current_snapshot().snapshot_id
    feed.change(20_000)
    feed.check(server)
    iceberg_table(server, "t").manage_snapshots().rollback_to_snapshot(snapshot).commit()
    feed.change(2000)
    until_equal(lambda: server.rows("SELECT * FROM t ORDER BY id") == feed.expected(), True)


def test_deletes_are_folded_in_while_updates_keep_coming(server, kafka, beside):
    feed = Feed(kafka, keys=2000)
    server.execute(f"CREATE TABLE t ({COLUMNS})")
    feed.start(server)
    end = beside(lambda: feed.change(50), 0.02)

    def compactions():
        summaries = [snapshot.summary for snapshot in iceberg_table(server, "t").snapshots()]
        return [one for one in summaries if one["lakepipe.action"] == "compact"]

    until(lambda: len(compactions()) >= 2, "compactions", 120)
    end()
    assert all(int(summary["removed-delete-files"]) > 0 for summary in compactions())
    feed.check(server)


def test_a_deep_verify_compares_each_key_with_its_last_change(server, kafka, spark):
    feed = Feed(kafka, keys=50, partitions=1)
    server.execute(f"CREATE TABLE t ({COLUMNS})")
    feed.start(server)
    feed.change(400)
    feed.check(server)
    first, second, *_ = feed.rows
    gone = min(set(range(50)) - set(feed.rows))
    for change, finding in {
        f"UPDATE t SET n = -1 WHERE id = {first}": "ROWS_DIFFER",
        f"DELETE FROM t WHERE id = {second}": "ROWS_MISSING: against their last change, 1 key",
        f"INSERT INTO t VALUES ({gone}, 0, 0)": "ROWS_UNDELETED",
    }.items():
        assert finding not in str(server.verify("PIPELINE p DEEP"))
        spark_attached(spark, server).sql(change)
        assert finding in str(server.verify("PIPELINE p DEEP"))


def test_a_key_that_another_engine_doubles_is_found_and_mended_by_its_next_change(server, kafka, spark):
    feed = Feed(kafka, keys=1, partitions=1)
    server.execute(f"CREATE TABLE t ({COLUMNS})")
    feed.start(server)
    feed.change(1)
    feed.check(server)
    spark_attached(spark, server).sql("INSERT INTO t VALUES (0, 7, 7)")
    [finding] = [row for row in server.verify("PIPELINE p") if row["status"] == "KEY_TWICE"]
    assert "id = 0" in finding["detail"]
    feed.change(1)
    feed.check(server)


def test_a_duplicate_is_dropped_only_within_its_time(server, kafka, source, pipeline):
    topic = source("id STRING, n INT")
    server.execute(
        "CREATE TABLE t (id STRING PRIMARY KEY, n INT) "
        "TBLPROPERTIES ('lakepipe.upsert.keep' = 'first', 'lakepipe.upsert.within' = '1 hour')"
    )
    pipeline()

    def load(*rows):
        kafka.send(topic, [{"id": id, "n": n} for id, n in rows])
        server.execute("ALTER PIPELINE p REFRESH")
        return server.rows("SELECT * FROM t ORDER BY n")

    assert load(("a", 1), ("a", 2)) == [["a", 1]]
    server.restart(crash=True)
    assert load(("a", 3), ("b", 4)) == [["a", 1], ["b", 4]]
    server.execute("OPTIMIZE t")
    assert len(load(("a", 5), ("b", 6))) == 2
    assert metric(server, "duplicates_dropped_total") == 4
    server.execute("ALTER TABLE t SET TBLPROPERTIES ('lakepipe.upsert.within' = '1 second')")
    until(lambda: ["a", 7] in load(("a", 7)), "the key to be forgotten")
    assert statuses(server) == {"OK"}
    assert iceberg_table(server, "t").current_snapshot().summary["total-delete-files"] == "0"


def test_one_node_of_a_cluster_loads_it_and_another_takes_over(cluster, kafka, beside, tmp_path):
    nodes = [cluster.add("--cache-dir", str(tmp_path / f"cache{number}")) for number in range(2)]
    feed = Feed(kafka, partitions=4)
    nodes[0].execute(f"CREATE TABLE t ({COLUMNS})")
    feed.start(nodes[0])
    end = beside(lambda: feed.change(30), 0.05)

    def held():
        seen = shares(nodes[0], "pipeline public.p")
        return [seen.get(node.url, []) for node in nodes]

    until_equal(lambda: sorted(held()), [[], [0, 1, 2, 3]])
    wait_for_commit(nodes[0])
    loader, other = nodes if held()[0] else nodes[::-1]
    loader.kill()
    wait_for_commit(other)
    wait_for_commit(other)
    end()
    feed.check(other)
    rows = cluster.table("t").scan().to_arrow().sort_by("id").to_pylist()
    assert [list(row.values()) for row in rows] == feed.expected()


def test_a_merge_pipe_adds_each_record_once_and_reads_only_the_files_that_it_can_touch(server, kafka, beside):
    topic, sent = kafka.create_topic(2), Counter()
    server.execute(
        "CREATE TABLE t (id INT, total BIGINT) TBLPROPERTIES ('lakepipe.maintenance.enabled' = 'false')"
    )
    server.execute("INSERT INTO t SELECT explode(sequence(1000, 1100)), 0")
    [untouched] = server.data.glob("warehouse/**/t*/data/*.parquet")
    hidden = untouched.rename(untouched.with_suffix(".hidden"))
    server.execute(
        "CREATE PIPE p BATCH_INTERVAL_IN_SECONDS = 0.2 RESET_KAFKA_GROUP_OFFSETS = 'earliest' AS MERGE INTO t "
        f"USING (SELECT value::string::int AS id, count(*) AS n FROM {kafka.read_kafka(topic)} GROUP BY 1) s "
        "ON t.id = s.id WHEN MATCHED THEN UPDATE SET total = total + n WHEN NOT MATCHED THEN INSERT VALUES (s.id, n)"
    )

    def produce():
        ids = random.choices(range(50), k=20)
        kafka.send(topic, ids, random.randrange(2))
        sent.update(ids)

    end = beside(produce, 0.02)
    for _ in range(4):
        wait_for_commit(server)
        wait_for_commit(server)
        server.restart(crash=True)
    end()
    server.execute("ALTER PIPE p REFRESH")
    hidden.rename(untouched)
    rows = iceberg_table(server, "t").scan("total > 0").to_arrow().to_pylist()
    assert sorted((row["id"], row["total"]) for row in rows) == sorted(sent.items())
    assert statuses(server, "PIPE p") == {"OK"}

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.readers import iceberg_table, ledger
from harness.wait import until, until_equal


def places(server, table):
    rows = iceberg_table(server, table).scan().to_arrow()
    partition, offset = ("partition", "offset") if "dead" in table else ("part", "off")
    return list(zip(rows[partition].to_pylist(), rows[offset].to_pylist(), strict=True))


def lag(server):
    return server.value("SELECT offset_lag FROM (SHOW PIPES)")


@pytest.mark.parametrize(
    "hint",
    ["", '{"cz.sql.split.kafka.strategy":"size","cz.mapper.kafka.message.size":"40"}'],
    ids=["simple", "size"],
)
def test_sigkill_at_random_moments_loses_and_doubles_nothing(server, kafka, hint):
    seed = random.randrange(1 << 32)
    print("seed", seed)
    chance = random.Random(seed)
    topic = kafka.create_topic(3)
    server.execute(
        "CREATE TABLE t (part INT, off BIGINT, n INT) PARTITIONED BY (bucket(2, n)) PROPERTIES ('lakepipe.maintenance.max-snapshots' = '100000')"
    )
    server.execute(
        f"CREATE PIPE p BATCH_INTERVAL_IN_SECONDS = 0.1 BATCH_SIZE_PER_KAFKA_PARTITION = 150 COPY_JOB_HINT = '{hint}' AS COPY INTO t "
        f"FROM (SELECT partition, offset, parse_json(value::string)['n'] FROM {kafka.read_kafka(topic, max_bad=1000)})"
    )
    stop = threading.Event()

    # A slow server must not get a longer test for it.
    rounds = threading.Semaphore(0)

    def produce():
        sent = 0
        while not stop.wait(0.03):
            if rounds.acquire(blocking=False):
                for partition in range(3):
                    kafka.send(
                        topic, [{"n": n if n % 50 else "bad"} for n in range(sent, sent + 20)], partition
                    )
                sent += 20
        return sent

    with ThreadPoolExecutor() as pool:
        producing = pool.submit(produce)
        try:
            for kill in range(25):
                # Every other kill waits for a commit first, so that they do not all fall into start-up.
                before = server.value("SELECT count(*) FROM t")
                rounds.release(20)
                if kill % 2:
                    until(lambda before=before: server.value("SELECT count(*) FROM t") > before, "a commit")
                stop.wait(chance.uniform(0, 0.4))
                server.restart(crash=True)
        finally:
            stop.set()
    server.execute("ALTER PIPE p REFRESH")
    everything = [(partition, offset) for partition in range(3) for offset in range(producing.result())]
    assert sorted(places(server, "t")) == [place for place in everything if place[1] % 50]
    assert sorted(places(server, "system.dead_letters")) == [
        place for place in everything if place[1] % 50 == 0
    ]
    assert lag(server) == 0
    assert [row["status"] for row in server.verify("PIPE p DEEP")] == ["OK"] * 3

    reached = dict.fromkeys("012", 0)
    for line in ledger(server, "t"):
        for partition, (begin, end) in json.loads(line["lakepipe.offsets"]).items():
            assert begin == reached[partition] and end - begin <= 150
            reached[partition] = end
        read, rejected, rows = (
            int(line[f"lakepipe.{name}"]) for name in ("records-read", "records-rejected", "rows-written")
        )
        assert read == rejected + rows
    assert set(reached.values()) == {producing.result()}


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_topics(server, kafka, load, codec):
    topic = kafka.create_topic()
    bodies = [f"{n} " + "compressible " * 20 for n in range(5000)]
    kafka.send(topic, bodies, producer=kafka.producer(compression_type=codec))
    load(topic)
    until_equal(lambda: lag(server), 0)
    assert server.column("SELECT body FROM t ORDER BY off") == bodies


def test_only_committed_transactions_load_and_markers_leave_no_lag(server, kafka, load):
    topic = kafka.create_topic()
    producer = kafka.producer(transactional_id=topic)
    producer.init_transactions()
    for values, end in (
        (["a", "b", "c"], producer.commit_transaction),
        (["x", "y"], producer.abort_transaction),
        (["d"], producer.commit_transaction),
    ):
        producer.begin_transaction()
        kafka.send(topic, values, producer=producer)
        end()
    producer.begin_transaction()
    kafka.send(topic, ["open"], producer=producer)
    load(topic)
    until_equal(lambda: kafka.group_offsets(f"group_{topic}", topic), [9])
    assert lag(server) == 0
    assert server.column("SELECT body FROM t ORDER BY off") == ["a", "b", "c", "d"]
    assert server.column(f"SELECT value::string FROM {kafka.read_kafka(topic)}") == ["a", "b", "c", "d"]
    producer.abort_transaction()
    until_equal(lambda: kafka.group_offsets(f"group_{topic}", topic), [11])
    assert (lag(server), server.value("SELECT count(*) FROM t")) == (0, 4)


def test_compacted_topic_with_holes(server, kafka, load):
    config = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    topic = kafka.create_topic(config=config)
    for n in range(30):
        kafka.send(topic, [f"v{n}"], key=f"k{n % 3}", timestamp=1_700_000_000_000 + 1000 * n)
    until(lambda: server.value(f"SELECT count(*) FROM {kafka.read_kafka(topic)}") <= 4, "compaction")
    load(topic)
    until_equal(lambda: lag(server), 0)
    assert server.rows("SELECT off, body FROM t ORDER BY off") == [[n, f"v{n}"] for n in (26, 27, 28, 29)]


def test_sigterm_commits_the_batch_in_hand(server, kafka, load):
    topic = kafka.create_topic()
    kafka.send(topic, range(10_000))
    load(topic, interval=3600)
    until(lambda: list(server.data.rglob("public/**/*.parquet")), "the batch to be read")
    assert places(server, "t") == []
    server.stop()
    assert len(places(server, "t")) >= 4096
    server.start()
    server.execute("ALTER PIPE p REFRESH")
    assert sorted(places(server, "t")) == [(0, offset) for offset in range(10_000)]


def test_pipes_and_inserts_share_a_table(server, kafka, load):
    topics = [kafka.create_topic(2) for _ in range(3)]
    for number, topic in enumerate(topics):
        load(topic, "BATCH_SIZE_PER_KAFKA_PARTITION = 20", name=f"p{number}")
        kafka.send(topic, [f"{number}-{n}" for n in range(300)], number % 2)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: server.execute(f"INSERT INTO t (body) VALUES ('insert-{n}')"), range(20)))
    server.wait_for_count("t", 920)
    assert len(set(iceberg_table(server, "t").scan().to_arrow()["body"].to_pylist())) == 920

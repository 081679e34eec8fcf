"""Topics that librdkafka's reader cannot load, or only badly, and that the default reader must."""

import json
import random
import uuid

import pytest

from harness.kafka_requests import Connection
from harness.kafka_segments import stored_batches
from harness.wait import until

MB = 1_000_000
LIBRARY = "map('lakepipe.reader', 'librdkafka')"
# A broker lets through at most twelve seconds' worth of a quota at once, so it never sends a batch of this size.
QUOTA, TOO_LARGE = 10_000, 150_000


def create_sizing_pipe(server, kafka, topic):
    server.execute("CREATE TABLE t (off BIGINT, size BIGINT)")
    server.execute(
        "CREATE PIPE p BATCH_INTERVAL_IN_SECONDS = 0.5 RESET_KAFKA_GROUP_OFFSETS = 'earliest' AS COPY INTO t "
        f"FROM (SELECT offset, length(value) FROM {kafka.read_kafka(topic)})"
    )


def wait_for_sizes(server, count, size):
    def is_loaded():
        assert server.describe("p")["invalid_reason"] == ""
        return server.value("SELECT count(*) FROM t") >= count

    until(is_loaded, "the records", timeout=200)
    assert server.rows("SELECT count(*), count(DISTINCT off), min(size), max(size) FROM t") == [
        [count, count, size, size]
    ]


def set_quota(kafka, client, bytes_per_second):
    with Connection(kafka.address) as connection:
        connection.set_quota(client, bytes_per_second)


def throttled_client(kafka, topic, offset):
    """A new client id, to which the broker refuses the batch at that offset."""
    client, witness = uuid.uuid4().hex, uuid.uuid4().hex
    # Asking uses a quota up, so another client asks. Its quota arrives later.
    for name in (client, witness):
        set_quota(kafka, name, QUOTA)

    def is_throttled():
        with Connection(kafka.address, witness) as connection:
            return connection.is_throttled(topic, offset)

    until(is_throttled, "the quota to hold")
    return client


def test_desc_pipe_names_the_reader(server, kafka, load):
    topic = kafka.create_topic()
    load(topic, name="own", table="a", group="own")
    load(topic, name="library", table="b", group="library", options=LIBRARY)
    assert dict(server.rows("DESC PIPE own"))["kafka_reader"] == "lakepipe"
    reader = dict(server.rows("DESC PIPE library"))["kafka_reader"]
    assert reader.startswith("librdkafka (") and "lakepipe.reader" in reader and reader.endswith(")")


def test_a_zstd_batch_that_inflates_to_70_mb_loads(server, kafka):
    topic = kafka.create_topic()
    producer = kafka.producer(
        compression_type="zstd", linger_ms=60_000, batch_size=90 * MB, message_max_bytes=90 * MB
    )
    producer.list_topics(topic, 60)
    kafka.send(topic, [b"x" * MB] * 70, producer=producer)
    assert [(batch.codec, batch.count) for batch in stored_batches(kafka.folder, topic)] == [("zstd", 70)]
    create_sizing_pipe(server, kafka, topic)
    wait_for_sizes(server, 70, MB)


def test_batches_are_inflated_only_as_memory_allows(server, kafka, restart_with):
    topic = kafka.create_topic()
    producer = kafka.producer(compression_type="zstd")
    for _ in range(20):
        kafka.send(topic, [b"x" * MB] * 50, producer=producer)
    batches = stored_batches(kafka.folder, topic)
    assert len(batches) == 1000 and sum(batch.size for batch in batches) < MB
    restart_with("--memory-limit", "256MB")
    create_sizing_pipe(server, kafka, topic)
    wait_for_sizes(server, 1000, MB)
    assert server.peak_memory() < 256 << 20


def test_the_position_moves_inside_an_aborted_transaction(server, kafka, load):
    topic = kafka.create_topic()
    producer = kafka.producer(transactional_id=topic)
    producer.init_transactions(60)
    producer.begin_transaction()
    for values in (["aborted"] * 50, [random.randbytes(TOO_LARGE)]):
        kafka.send(topic, values, producer=producer)
    producer.abort_transaction(60)
    kafka.send(topic, ["kept"])
    client = throttled_client(kafka, topic, 50)
    load(topic, options=f"map('client.id', '{client}', 'max.partition.fetch.bytes', '4096')")
    until(lambda: server.verify()[0]["position"] == 50, "the position to reach the batch that is held back")
    set_quota(kafka, client, 100 * MB)
    server.wait_for_count("t", 1)
    assert server.column("SELECT body FROM t") == ["kept"]


@pytest.mark.long
def test_a_throttled_flow_is_not_reported_as_stalled(server, kafka, load):
    topic = kafka.create_topic()
    kafka.send(topic, ["x" * TOO_LARGE])
    client = throttled_client(kafka, topic, 0)
    load(topic, options=f"map('client.id', '{client}')")

    def has_stalled(pipe):
        assert server.describe("p")["invalid_reason"] == ""
        return "sends none" in server.describe(pipe)["invalid_reason"]

    # librdkafka's reader does stall. Two in a row show that the limit has long passed.
    for name in ("first", "second"):
        options = f"map('client.id', '{throttled_client(kafka, topic, 0)}', 'lakepipe.reader', 'librdkafka')"
        load(topic, name=name, table=f"t_{name}", group=name, options=options)
        until(lambda name=name: has_stalled(name), "a stall", timeout=120)
    assert json.loads(server.describe("p")["pipe_latency"])["kafka"]["offsetLag"] == 1
    set_quota(kafka, client, 100 * MB)
    server.wait_for_count("t", 1)

"""Flows on three real brokers, of which one is restarted, killed or frozen."""

import contextlib
import itertools
import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.kafka_cluster import running_cluster
from harness.server import HTTP, Refused
from harness.wait import until, until_equal

# From when a partition has a leader again.
RECOVERY_SECONDS = 15
REPLICATED = ([1, 2, 3], [2, 3, 1], [3, 1, 2])


@pytest.fixture(scope="module")
def brokers(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("brokers")) as cluster:
        yield cluster


@pytest.fixture
def kafka(brokers):
    brokers.heal()
    return brokers


def offsets(server, partition, table="t"):
    return server.column(f"SELECT off FROM {table} WHERE part = {partition} ORDER BY off")


def stalled(server, pipe="p"):
    """The cause for each partition that stands still."""
    return {
        one["partition"]: one["cause"]
        for one in json.loads(server.describe(pipe).get("stalled_partitions", "[]"))
    }


def metrics(server):
    """By name and by the labels after `kind`, without lakepipe_flow_."""
    text = HTTP.open(f"{server.url}/metrics").read().decode()
    found = re.findall(r'^lakepipe_flow_(\w+)\{flow="public.p",kind="\w+",?(.*)\} (\S+)$', text, re.M)
    return {f"{name} {labels}".strip(): float(value) for name, labels, value in found}


def assert_loads(server, kafka, topic, partition, table="t", timeout=RECOVERY_SECONDS):
    # A new producer knows the present leaders.
    body = f"at {time.time()}"
    kafka.send(topic, [body], partition, kafka.producer(enable_idempotence=False))
    until_equal(lambda: server.value(f"SELECT count(*) FROM {table} WHERE body = '{body}'"), 1, timeout)


@pytest.mark.long
def test_a_partition_without_a_leader_holds_up_no_other(server, kafka, load):
    topic = kafka.place_topic([1], [2], [3])
    load(topic)
    for partition in range(3):
        assert_loads(server, kafka, topic, partition)
    server.execute("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = true")
    kafka.send(topic, ["waits"], 1)
    kafka.nodes[2].kill()
    kafka.wait_for_leader(topic, -1, 1)
    assert "partition 1 has no leader" in server.describe("p")["invalid_reason"]
    server.execute("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = false")
    assert_loads(server, kafka, topic, 0)
    server.restart()
    assert_loads(server, kafka, topic, 2)

    seen_at = time.time()
    assert stalled(server) == {1: "no_leader"}
    assert_loads(server, kafka, topic, 0)
    stood_still = time.time() - seen_at
    described, measured = server.describe("p"), metrics(server)
    latency = json.loads(described["pipe_latency"])["kafka"]
    assert (
        "partition 1 has no leader" in described["invalid_reason"] and described["pipe_status"] == "RUNNING"
    )
    assert (latency["lags"], latency["offsetLag"]) == ({"0": 0, "2": 0}, -1)
    assert (measured["stalled_partitions"], measured['state state="recovering"']) == (1, 1)
    stalled_seconds = measured['partition_stalled_seconds partition="1",cause="no_leader"']
    assert min(latency["timeLag"] / 1000, measured["lag_seconds"], stalled_seconds) >= stood_still - 0.01
    assert server.log.read_text().count("has no leader") == 2, "once for each start"

    kafka.heal()
    kafka.wait_for_leader(topic, 2, 1)
    until_equal(lambda: offsets(server, 1), [0, 1], RECOVERY_SECONDS)
    until(lambda: not stalled(server) and server.describe("p")["invalid_reason"] == "", "the trouble to end")
    assert metrics(server)["stalled_partitions"] == 0


def test_a_silent_broker_is_named_and_holds_up_no_other(server, kafka, load):
    """It is frozen only for the flow, so it stays the leader."""
    topic = kafka.place_topic([1], [2], [3])
    load(topic, listener="COUNTED")
    assert_loads(server, kafka, topic, 1)
    with kafka.proxies[2].silenced():
        kafka.send(topic, ["waits"], 1)
        until_equal(lambda: stalled(server), {1: "leader_silent"}, RECOVERY_SECONDS)
        assert (
            f"partition 1 is on broker 2 at {kafka.address_of(2, 'COUNTED')}"
            in server.describe("p")["invalid_reason"]
        )
        for partition in (0, 2, 0):
            assert_loads(server, kafka, topic, partition)
        # Nor does it hold up a stop or a start.
        server.restart()
        assert_loads(server, kafka, topic, 2)
        assert offsets(server, 1) == [0]
    until_equal(lambda: (offsets(server, 1), stalled(server)), ([0, 1], {}))


@pytest.mark.long
def test_idle_flows_wake_and_split_batches_end_beside_a_sick_partition(server, kafka, load):
    topic = kafka.place_topic([1], [2])
    load(topic)
    kafka.send(topic, ["a"], 0)
    server.wait_for_count("t", 1)
    hint = '{"cz.sql.split.kafka.strategy":"size","cz.mapper.kafka.message.size":"10"}'
    load(topic, f"COPY_JOB_HINT = '{hint}'", name="split", table="parts", group="split")
    server.execute("ALTER PIPE split SET PIPE_EXECUTION_PAUSED = true")
    kafka.nodes[2].kill()
    until_equal(lambda: stalled(server), {1: "no_leader"})
    # A flow lets its workers go after ten seconds without records.
    until(lambda: metrics(server)["lag_seconds"] > 15, "the flow to be idle")
    assert_loads(server, kafka, topic, 0)
    kafka.send(topic, ["b"] * 100, 0)
    server.execute("ALTER PIPE split SET PIPE_EXECUTION_PAUSED = false")
    server.wait_for_count("parts", 102)
    with pytest.raises(Refused, match="partition 1 has no leader"):
        load(topic, name="new", group="new")
    kafka.heal()
    kafka.wait_for_leader(topic, 2, 1)
    assert_loads(server, kafka, topic, 1)


class Traffic(contextlib.AbstractContextManager):
    """Writes to each partition by a plain and a transactional producer, which aborts every third transaction."""

    def __init__(self, kafka, topic):
        self.kafka, self.topic = kafka, topic
        self.kept = []
        self._done = threading.Event()
        self._pool = ThreadPoolExecutor()
        self._writers = [self._pool.submit(self._write, kind) for kind in ("plain", "transactional")]

    def _write(self, kind):
        # Without these a producer waits a minute for a frozen broker.
        settings = {
            "socket_timeout_ms": 3000,
            "request_timeout_ms": 3000,
            "topic_metadata_refresh_interval_ms": 1000,
        }
        if is_transactional := kind == "transactional":
            settings |= {"transactional_id": self.topic, "transaction_timeout_ms": 120_000}
        producer = self.kafka.producer(**settings)
        if is_transactional:
            producer.init_transactions(120)
        for round in itertools.takewhile(lambda _: not self._done.wait(0.1), itertools.count()):
            if is_transactional:
                producer.begin_transaction()
            bodies = [f"{kind} {round} {partition}" for partition in range(len(REPLICATED))]
            for partition, body in enumerate(bodies):
                self.kafka.send(self.topic, [body], partition, producer)
            if is_transactional and round % 3 == 0:
                producer.abort_transaction(120)
                continue
            if is_transactional:
                producer.commit_transaction(120)
            self.kept += bodies

    def wait_for_both(self):
        """Until each producer has written more."""
        before = len(self.kept)
        until(
            lambda: len({body[0] for body in self.kept[before:]}) == 2 or self._has_failed(),
            "more records",
            120,
        )

    def _has_failed(self):
        return any(writer.done() and writer.result() for writer in self._writers)

    def __exit__(self, *_):
        self._done.set()
        for writer in self._writers:
            writer.result()


@pytest.mark.long
@pytest.mark.timeout(600)
@pytest.mark.parametrize("fault", ["stop", "kill", "freeze"])
def test_every_record_is_loaded_once_while_brokers_go_in_turn(server, kafka, load, fault):
    topic = kafka.place_topic(*REPLICATED, config={"min.insync.replicas": "2"})
    readers = ("lakepipe", "librdkafka")
    for reader in readers:
        load(
            topic,
            name=f"by_{reader}",
            table=reader,
            group=reader,
            options=f"map('lakepipe.reader', '{reader}')",
        )

    def positions():
        return [
            server.column(f"SELECT max(off) FROM {reader} GROUP BY part ORDER BY part") for reader in readers
        ]

    with Traffic(kafka, topic) as traffic:
        for number in (2, 3):
            traffic.wait_for_both()
            until(lambda: all(len(one) == len(REPLICATED) for one in positions()), "rows of each partition")
            getattr(kafka.nodes[number], fault)()
            for partition in range(len(REPLICATED)):
                kafka.wait_for_in_sync(topic, {1, 2, 3} - {number}, partition)
            # An open transaction hides what follows it, so the time counts from when the producers are back.
            traffic.wait_for_both()
            written = len(traffic.kept)
            for reader in readers:
                until(
                    lambda r=reader, n=written: server.value(f"SELECT count(*) FROM {r}") >= n,
                    reader,
                    RECOVERY_SECONDS,
                )
            kafka.heal()
            for partition in range(len(REPLICATED)):
                kafka.wait_for_in_sync(topic, {1, 2, 3}, partition)
            kafka.move_leader(topic, number, number - 1)
    for reader in readers:
        server.wait_for_count(reader, len(traffic.kept))
        assert sorted(server.column(f"SELECT body FROM {reader}")) == sorted(traffic.kept)
        until_equal(lambda reader=reader: server.describe(f"by_{reader}")["invalid_reason"], "")

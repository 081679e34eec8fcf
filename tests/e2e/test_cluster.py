"""Nodes that share real PostgreSQL, Kafka and S3 load every offset once, whatever happens to them."""

import json
import random
import threading
import urllib.error
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.cluster import freeze, shares, thaw, wait_for_spread
from harness.http_stub import Stub, forward
from harness.proxy import LossyProxy
from harness.server import HTTP
from harness.wait import until, until_equal

PARTITIONS = 6


class Load:
    """The pipe p, on a topic that gets records all the time. One in fifty is bad."""

    def __init__(self, cluster, kafka, interval):
        self.cluster, self.kafka = cluster, kafka
        self.topic = kafka.create_topic(PARTITIONS)
        node = cluster.nodes[0]
        node.execute(
            "CREATE TABLE t (part INT, off BIGINT, n INT) PROPERTIES ('lakepipe.maintenance.max-snapshots' = '100000')"
        )
        node.execute(
            f"CREATE PIPE p BATCH_INTERVAL_IN_SECONDS = {interval} AS COPY INTO t FROM (SELECT partition, offset, "
            f"parse_json(value::string)['n'] FROM {kafka.read_kafka(self.topic, max_bad=100_000)})"
        )
        self.sent = 0
        self.done = threading.Event()
        self.producing = ThreadPoolExecutor().submit(self._produce)

    def _produce(self):
        while not self.done.wait(0.1):
            for partition in range(PARTITIONS):
                values = [{"n": n if n % 50 else "bad"} for n in range(self.sent, self.sent + 5)]
                self.kafka.send(self.topic, values, partition)
            self.sent += 5

    def end(self):
        self.done.set()
        self.producing.result()

    def wait_for_progress(self, node, timeout=60):
        """Until each partition has committed a record that is not yet sent."""
        query = f"SELECT count(DISTINCT part) FROM t WHERE off >= {self.sent + 5}"
        until_equal(lambda: node.value(query), PARTITIONS, timeout)

    def check(self, node):
        self.end()
        node.execute("ALTER PIPE p REFRESH")
        everything = [(partition, offset) for partition in range(PARTITIONS) for offset in range(self.sent)]
        table = self.cluster.table("t")
        rows = table.scan().to_arrow().to_pylist()
        assert sorted((row["part"], row["off"]) for row in rows) == [one for one in everything if one[1] % 50]
        letters = "SELECT partition, offset FROM system.dead_letters ORDER BY 1, 2"
        until_equal(lambda: node.rows(letters), [list(one) for one in everything if one[1] % 50 == 0])
        assert [row["status"] for row in node.verify("PIPE p DEEP")] == ["OK"] * PARTITIONS
        group = f"group_{self.topic}"
        until_equal(lambda: self.kafka.group_offsets(group, self.topic, PARTITIONS), [self.sent] * PARTITIONS)
        return table


@pytest.fixture
def start_load(cluster, kafka):
    loads = []

    def start(interval=0.5):
        loads.append(Load(cluster, kafka, interval))
        return loads[-1]

    yield start
    for load in loads:
        load.end()


def status(node, path):
    try:
        return HTTP.open(node.url + path, timeout=10).status
    except urllib.error.HTTPError as error:
        return error.code


def test_joins_kills_and_a_freeze(cluster, start_load):
    first = cluster.add()
    load = start_load()
    load.wait_for_progress(first)
    nodes = [first, cluster.add(), cluster.add()]
    wait_for_spread(nodes, PARTITIONS)
    load.wait_for_progress(nodes[1])

    first.kill()
    load.wait_for_progress(nodes[1], timeout=30)
    first.start()
    wait_for_spread(nodes, PARTITIONS)

    freeze(nodes[1])
    load.wait_for_progress(first, timeout=30)
    thaw(nodes[1])
    wait_for_spread(nodes, PARTITIONS)

    seed = random.randrange(1 << 32)
    print("seed", seed)
    chance = random.Random(seed)
    for _ in range(4):
        victim = chance.choice(nodes)
        freeze(victim)
        load.done.wait(chance.uniform(0, 1))
        thaw(victim)
        chance.choice(nodes).restart(crash=chance.random() < 0.5)
    load.check(nodes[2])
    assert not [node for node in nodes if node.data.exists()]


def test_a_node_that_wakes_cannot_commit_what_it_held(cluster, start_load):
    sleeper, other = cluster.add(), cluster.add()
    load = start_load(interval=600)
    wait_for_spread([sleeper, other], PARTITIONS)
    until(lambda: load.sent > 50, "a batch in hand")
    freeze(sleeper)
    wait_for_spread([other], PARTITIONS, timeout=30)
    other.execute("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = true")
    before = cluster.table("t").current_snapshot().snapshot_id

    # A stop makes it try, whether or not it has heard of the pause.
    sleeper.process.terminate()
    thaw(sleeper)
    assert sleeper.process.wait(60) == 0
    assert cluster.table("t").current_snapshot().snapshot_id == before
    other.execute("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = false")
    load.check(other)


def test_sigterm_commits_and_hands_over(cluster, start_load):
    leaving, staying = cluster.add(), cluster.add()
    load = start_load(interval=600)
    held, _ = wait_for_spread([leaving, staying], PARTITIONS)
    mark = load.sent + 20
    until(lambda: load.sent > mark + 50, "a batch in hand")
    leaving.stop()
    assert list(shares(staying)) == [staying.url]
    assert set(held) <= set(staying.column(f"SELECT part FROM t WHERE off > {mark}"))
    wait_for_spread([staying], PARTITIONS)
    load.check(staying)


def test_an_outage_of_postgresql_is_waited_out(cluster, start_load, postgres):
    nodes = [cluster.add(), cluster.add(), cluster.add()]
    load = start_load()
    wait_for_spread(nodes, PARTITIONS)
    load.wait_for_progress(nodes[0])
    postgres.stop()
    try:
        for node in nodes:
            until_equal(lambda node=node: status(node, "/readyz"), 503)
            until(lambda node=node: "will try again" in node.log.read_text(), "a commit to fail")
            assert status(node, "/healthz") == 200
        with pytest.raises(Exception, match="503 .*PostgreSQL at 127.0.0.1"):
            nodes[0].execute("SHOW PIPES")
    finally:
        postgres.start()
    for node in nodes:
        until_equal(lambda node=node: status(node, "/readyz"), 200)
    load.wait_for_progress(nodes[1])
    wait_for_spread(nodes, PARTITIONS)
    load.check(nodes[2])


def test_a_node_that_alone_loses_postgresql_gives_up_its_partitions(cluster, start_load, postgres):
    connected = cluster.add()
    address = f"127.0.0.1:{postgres.port}"
    proxy = LossyProxy(lambda: address)
    cut_off = cluster.add(state=cluster.state.replace(address, proxy.address))
    load = start_load()
    wait_for_spread([connected, cut_off], PARTITIONS)
    proxy.close()
    postgres.query(
        cluster.state,
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'lakepipe'",
    )
    until_equal(lambda: status(cut_off, "/readyz"), 503)
    wait_for_spread([connected], PARTITIONS, timeout=30)
    load.check(connected)


def test_a_node_that_alone_loses_the_storage_gives_up_its_partitions(cluster, start_load, s3):
    connected = cluster.add()
    is_down = threading.Event()
    with Stub(lambda request: (403, b"") if is_down.is_set() else forward(request, s3.url)) as gateway:
        cluster.storage[cluster.storage.index(s3.url)] = gateway.url
        cut_off = cluster.add()
        load = start_load()
        wait_for_spread([connected, cut_off], PARTITIONS)
        is_down.set()
        wait_for_spread([connected], PARTITIONS)
        load.wait_for_progress(connected)
        is_down.clear()
        wait_for_spread([connected, cut_off], PARTITIONS)
        load.check(connected)
        cut_off.stop()


@pytest.mark.long
def test_nodes_stop_together_while_kafka_is_away(cluster, start_load, kafka):
    nodes = [cluster.add(), cluster.add(), cluster.add()]
    load = start_load()
    wait_for_spread(nodes, PARTITIONS)
    load.wait_for_progress(nodes[0])
    load.end()
    kafka.stop()
    try:
        for node in nodes:
            node.process.terminate()
        assert [node.process.wait(60) for node in nodes] == [0, 0, 0]
    finally:
        kafka.start()
    load.check(cluster.add())


def test_new_partitions_are_shared_out(cluster, kafka):
    nodes = [cluster.add(), cluster.add()]
    topic = kafka.create_topic()
    nodes[0].execute("CREATE TABLE t (body STRING)")
    nodes[1].execute(
        f"CREATE PIPE p BATCH_INTERVAL_IN_SECONDS = 0.1 AS COPY INTO t FROM (SELECT value::string FROM {kafka.read_kafka(topic)})"
    )
    wait_for_spread(nodes, 1)
    kafka.add_partitions(topic, 4)
    for partition in range(4):
        kafka.send(topic, [str(partition)], partition)
    nodes[0].execute("ALTER PIPE p REFRESH")
    assert sorted(nodes[0].column("SELECT body FROM t")) == list("0123")
    wait_for_spread(nodes, 4)


def test_a_stop_waits_for_every_node(cluster, kafka):
    asked, frozen = cluster.add(), cluster.add()
    topic = kafka.create_topic(2)
    asked.execute(
        f"CREATE TABLE src (n INT) WITH (connector = 'kafka', format = 'json', bootstrap_servers = '{kafka.address}', "
        f"topic = '{topic}', source.offset = 'earliest')"
    )
    asked.execute("CREATE TABLE t (n INT)")
    frozen.execute(
        "CREATE STREAMING PIPELINE p WITH (checkpoint_interval = '1 hour') AS INSERT INTO t SELECT * FROM src"
    )
    wait_for_spread([asked, frozen], 2, "pipeline public.p")
    for partition in range(2):
        kafka.send(topic, [{"n": partition}], partition)
    freeze(frozen)
    assert json.loads(asked.value("STOP PIPELINE p"))["state"] == "CheckpointStopping"
    asked.wait_for_state("Stopped")
    assert frozen.url not in shares(asked)
    before = cluster.table("t").current_snapshot().snapshot_id
    thaw(frozen)
    until_equal(lambda: shares(asked, "pipeline public.p"), {asked.url: [], frozen.url: []})
    assert frozen.pipeline()["state"] == "Stopped"
    assert cluster.table("t").current_snapshot().snapshot_id == before

    frozen.execute("ALTER STREAMING PIPELINE p SET (checkpoint_interval = '100 ms')")
    frozen.execute("START PIPELINE p")
    asked.wait_for_count("t", 2)
    frozen.execute("STOP PIPELINE p")
    asked.wait_for_state("Stopped")
    asked.execute("DROP PIPELINE p")
    assert sorted(frozen.column("SELECT n FROM t")) == [0, 1]

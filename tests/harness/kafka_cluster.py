"""Three real Apache Kafka brokers on loopback, for tests that disturb them."""

import contextlib
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from harness.certificates import make_certificates
from harness.kafka import LISTENERS, SCRAM_USERS, KafkaClient, node_settings
from harness.kafka_node import KafkaNode, new_cluster_id
from harness.kafka_requests import Connection
from harness.kafka_segments import stored_batches
from harness.ports import reserve_ports
from harness.proxy import LossyProxy
from harness.wait import until

BROKERS = (1, 2, 3)
# Sessions on BRIEF are short. COUNTED is advertised at a proxy, which shows who serves a client.
PROTOCOLS = LISTENERS | {"BRIEF": "SASL_PLAINTEXT", "COUNTED": "PLAINTEXT"}
SETTINGS = {
    "auto.leader.rebalance.enable": "false",
    "transaction.state.log.replication.factor": 3,
    "offsets.topic.replication.factor": 3,
    "broker.session.timeout.ms": 4000,
    "replica.fetch.backoff.ms": 50,
    "replica.fetch.wait.max.ms": 100,
    "replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector",
    "listener.name.brief.connections.max.reauth.ms": 3000,
    # A quota then allows a burst of at most three seconds' worth, not twelve.
    "quota.window.num": 2,
    "num.network.threads": 1,
    "num.io.threads": 4,
}


class KafkaCluster(KafkaClient):
    """Broker n is in the rack `rack<n>`. Broker 1 is the whole quorum too, so tests disturb only 2 and 3."""

    def __init__(self, folder):
        self.folder = folder
        make_certificates(folder)
        self.nodes, self.proxies, self._listeners = {}, {}, {}
        controller = f"127.0.0.1:{reserve_ports(1)[0]}"
        for number in BROKERS:
            self._add_node(number, controller)
        self.addresses = {
            name: ",".join(self.address_of(number, name) for number in BROKERS) for name in PROTOCOLS
        }
        self.address = self.addresses["PLAIN"]
        cluster_id = new_cluster_id()
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda node: node.format(cluster_id, *SCRAM_USERS), self.nodes.values()))
        try:
            self.heal()
        except BaseException:
            self.stop()
            raise

    def _add_node(self, number, controller):
        ports = reserve_ports(len(PROTOCOLS))
        bound = {name: f"127.0.0.1:{port}" for name, port in zip(PROTOCOLS, ports, strict=True)}
        self.proxies[number] = LossyProxy(lambda: bound["COUNTED"])
        self._listeners[number] = bound | {"COUNTED": self.proxies[number].address}
        own = {
            "broker.rack": f"rack{number}",
            "advertised.listeners": ",".join(map("://".join, self._listeners[number].items())),
        }
        settings = node_settings(number, controller, bound, self.folder, PROTOCOLS) | SETTINGS | own
        self.nodes[number] = KafkaNode(self.folder / str(number), settings, heap="320m")

    def heal(self):
        """Thaws or starts every broker, and waits until each knows of the others."""
        for node in self.nodes.values():
            node.thaw() if node.is_alive() else node.start()
        until(lambda: all(map(self._sees_all, BROKERS)), "three brokers", timeout=180)
        self.admin = AdminClient(self.settings())
        self._producer = self.producer()

    def _sees_all(self, number):
        self.nodes[number].assert_alive()
        with contextlib.suppress(OSError), self.connect(number) as connection:
            return connection.brokers() == set(BROKERS)
        return False

    def stop(self):
        for number in BROKERS:
            self.nodes[number].kill()
            self.proxies[number].close()

    def settings(self):
        # The tests' own clients must not start by asking a frozen broker.
        return super().settings() | {"bootstrap.servers": self.address_of(1)}

    def address_of(self, number, listener="PLAIN"):
        return self._listeners[number][listener]

    def connect(self, number=1, listener="PLAIN", client="harness"):
        return Connection(self.address_of(number, listener), client)

    def place_topic(self, *replicas, config=None):
        """Creates a topic with a partition for each list of brokers. The first of a list leads."""
        name = f"topic_{uuid.uuid4().hex[:12]}"
        topic = NewTopic(name, len(replicas), replica_assignment=list(replicas), config=config or {})
        self.admin.create_topics([topic])[name].result()
        until(lambda: all(self.partitions(name, number) for number in BROKERS), f"topic {name}")
        return name

    def partitions(self, topic, asked=1):
        with self.connect(asked) as connection:
            return connection.partitions(topic)

    def batches(self, topic, partition=0):
        leader = until(lambda: self.nodes.get(self.partitions(topic)[partition].leader), "a leader")
        return stored_batches(leader.folder, topic, partition)

    def wait_for_in_sync(self, topic, brokers, partition=0):
        until(lambda: self.partitions(topic)[partition].in_sync == set(brokers), f"{brokers} to be in sync")

    def wait_for_leader(self, topic, leader, partition=0):
        until(lambda: self.partitions(topic)[partition].leader == leader, f"{leader} to be the leader")

    def move_leader(self, topic, to, partition=0, *, unclean=False):
        replicas = sorted(self.partitions(topic)[partition].replicas, key=lambda number: number != to)

        def is_elected():
            connection.elect(topic, partition, unclean=unclean)
            return all(self.partitions(topic, asked)[partition].leader == to for asked in (1, to))

        with self.connect() as connection:
            if not unclean:
                connection.reassign(topic, partition, replicas)
            until(is_elected, f"broker {to} to lead")


@contextmanager
def running_cluster(folder):
    cluster = KafkaCluster(folder)
    try:
        yield cluster
    finally:
        cluster.stop()
        for node in cluster.nodes.values():
            shutil.rmtree(node.folder / "logs")

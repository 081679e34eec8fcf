"""A topic of Debezium's changes of orders."""

import contextlib
import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from workloads import PARTITIONS

from harness.kafka import Kafka
from harness.server import BINARIES

KEY = "order_id"


@dataclass(frozen=True)
class Totals:
    """The changes so far, without the tombstones that follow deletes, and the table that they make."""

    changes: int = 0
    rows: int = 0
    checksum: int = 0


@dataclass
class Feed:
    kafka: Kafka
    topic: str
    producer: subprocess.Popen[str]
    totals: Totals = Totals()

    def send(self, changes: int) -> None:
        """Returns when the broker has that many more."""
        assert self.producer.stdin and self.producer.stdout
        print(changes, file=self.producer.stdin, flush=True)
        self.totals = Totals(**json.loads(self.producer.stdout.readline() or sys.exit("the producer ended")))


@contextlib.contextmanager
def feeding(kafka: Kafka, keys: int, changes: int) -> Iterator[Feed]:
    """A new topic with its first changes. Each key is inserted before any is updated or deleted."""
    topic = kafka.create_topic(PARTITIONS)
    command = [str(BINARIES / "bench_produce_changes"), kafka.address, topic, str(PARTITIONS), str(keys)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as producer:
        try:
            feed = Feed(kafka, topic, producer)
            feed.send(changes)
            yield feed
        finally:
            producer.kill()
    kafka.delete_topic(topic)

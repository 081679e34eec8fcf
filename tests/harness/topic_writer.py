"""Writes a topic of a KafkaCluster batch by batch, and remembers what a reader must give."""

import bisect
import contextlib
import random
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

from harness.reading import Range, Record
from harness.wait import until


def numbered(count, size=40):
    """Records that differ, and that every codec can shrink."""
    stamp = uuid.uuid4().hex[:8]
    return [{"value": f"{stamp}-{number}".encode().ljust(size, b".")} for number in range(count)]


class TopicWriter:
    def __init__(self, cluster, *replicas, config=None):
        self.cluster = cluster
        self.name = cluster.place_topic(*replicas, config=config)
        self.partitions = range(len(replicas))
        self._has_append_time = (config or {}).get("message.timestamp.type") == "LogAppendTime"
        self._sent, self._aborted, self._open = [], set(), {}
        self._default = None
        self._transactional = []  # Kept, so that no other producer gets their id().

    def producer(self, codec="none", *, transactional_id=None):
        """It sends only when flushed, so that each write is one batch."""
        settings = {"transactional_id": f"{self.name}-{transactional_id}", "transaction_timeout_ms": 600_000}
        producer = self.cluster.producer(
            compression_type=codec,
            linger_ms=30_000,
            batch_size=10_000_000,
            retry_backoff_ms=20,
            **(settings if transactional_id else {}),
        )
        producer.list_topics(self.name, 60)
        if transactional_id:
            producer.init_transactions(60)
            self._transactional.append(producer)
            self._open[id(producer)] = []
        return producer

    def write(self, records, partition=0, producer=None):
        """`records` are dicts that may have a key, a value, headers and a timestamp. Gives the first offset."""
        if producer is None:
            producer = self._default = self.producer() if self._default is None else self._default
        transaction = self._open.get(id(producer))
        if transaction == []:
            producer.begin_transaction()
        reports, blank = [], {"key": None, "value": None, "headers": []}
        # Times go back and forth, since a batch stores them as signed differences.
        now = int(time.time() * 1000)
        records = [blank | {"timestamp": now - random.randrange(1000)} | one for one in records]
        for one in records:
            producer.produce(
                self.name,
                partition=partition,
                on_delivery=lambda error, message: reports.append(error or message.offset()),
                **one,
            )
        assert producer.flush(120) == 0 and all(isinstance(one, int) for one in reports), reports
        for offset, one in zip(reports, records, strict=True):
            self._sent.append(Record(partition, offset, log_append_time=False, epoch=-1, **one))
            if transaction is not None:
                transaction.append((partition, offset))
        return reports[0]

    def end_transaction(self, producer, *, commit):
        """Returns when its markers are in the log, which is later than the producer is told."""
        places, self._open[id(producer)] = self._open[id(producer)], []

        def markers(partition):
            return sum(batch.is_marker for batch in self.batches(partition))

        before = {partition: markers(partition) for partition in dict(places)}
        if commit:
            producer.commit_transaction(60)
        else:
            producer.abort_transaction(60)
            self._aborted.update(places)
        until(lambda: all(markers(partition) > count for partition, count in before.items()), "the markers")

    @contextlib.contextmanager
    def writing(self):
        """Keeps every partition growing meanwhile."""
        producer, done = self.producer("lz4"), threading.Event()

        def write():
            while not done.wait(0.05):
                for partition in self.partitions:
                    self.write(numbered(5), partition, producer)

        with ThreadPoolExecutor() as pool:
            writes = pool.submit(write)
            try:
                yield
            finally:
                done.set()
            writes.result()

    def batches(self, partition=0):
        return self.cluster.batches(self.name, partition)

    def ends(self):
        return {p: max((batch.end for batch in self.batches(p)), default=0) for p in self.partitions}

    def whole(self):
        return [Range(partition, 0, end) for partition, end in self.ends().items()]

    def records(self, *, with_aborted=False):
        """What was sent, with the epochs and times that the leaders' files add."""
        batches = {partition: self.batches(partition) for partition in self.partitions}

        def complete(record):
            stored = batches[record.partition]
            batch = stored[bisect.bisect_right(stored, record.offset, key=lambda batch: batch.begin) - 1]
            if self._has_append_time:
                record = record._replace(timestamp=batch.last_timestamp, log_append_time=True)
            return record._replace(epoch=batch.epoch)

        return [complete(one) for one in self._sent if with_aborted or one[:2] not in self._aborted]

    def forget(self, is_gone):
        """For what the broker has dropped."""
        self._sent = [record for record in self._sent if not is_gone(record)]

"""Measures freshness, recovery from a kill, and idle pipes. docs/performance.md gives the method."""

import argparse
import contextlib
import gc
import sqlite3  # noqa: F401 (it must load the C++ library before PyArrow does)
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

import numpy as np
import pyarrow.parquet as pq
from datasets import FILTER, ORDER
from loaders import await_loads, running_server, source_sql
from measure import MEGABYTE, Target, cpu_seconds, verdicts
from numpy.typing import NDArray
from pyiceberg.table import Table
from pyiceberg.table.snapshots import Snapshot
from workloads import PARTITIONS, Recipe, producer_command, running_kafka

from harness.kafka import Kafka
from harness.readers import iceberg_table
from harness.server import Server

RATE = 50_000
IDLE_PIPES = 200


@contextlib.contextmanager
def loading(kafka: Kafka, interval: str) -> Iterator[tuple[Server, Table]]:
    """A pipeline under a steady stream of orders, each stamped with the time when it was sent."""
    # The broker shares the table's disk. Left to the kernel, its log is written in bursts that hold up every sync.
    topic = kafka.create_topic(PARTITIONS, config={"flush.ms": "1000"})
    with running_server(kafka) as server:
        server.execute(source_sql(kafka, topic, ORDER, "format = 'json'"))
        server.execute("CREATE TABLE t WITH (connector = 'iceberg')")
        server.execute(
            f"CREATE STREAMING PIPELINE p WITH (checkpoint_interval = '{interval}', parallelism = 2) "
            f"AS INSERT INTO t SELECT *, amount * 1.10 AS amount_with_tax FROM src WHERE {FILTER}"
        )
        table = iceberg_table(server, "t")
        with subprocess.Popen([*producer_command(kafka, topic, Recipe(), 10**12), str(RATE)]) as producer:
            try:
                yield server, table
            finally:
                producer.kill()


def read_ages(table: Table, snapshot: Snapshot) -> NDArray[np.float64]:
    """How many seconds old each row of that commit is, once it has been read."""
    files = [
        entry.data_file.file_path.removeprefix("file://")
        for manifest in snapshot.manifests(table.io)
        if manifest.added_snapshot_id == snapshot.snapshot_id
        for entry in manifest.fetch_manifest_entry(table.io)
        if entry.snapshot_id == snapshot.snapshot_id
    ]
    sent = [pq.ParquetFile(file).read(["created_at"])[0].cast("int64").to_numpy() for file in files]
    return np.asarray(time.time() - np.concatenate(sent or [[]]) / 1e6)


def freshness(kafka: Kafka, minutes: int) -> list[Target]:
    percentiles = []
    # Otherwise this reader stands still for 0.2 s whenever Python looks through all that it has imported.
    gc.freeze()
    with loading(kafka, "250 ms") as (_, table):
        seen = 0
        for minute in range(1, minutes + 1):
            ages, end = [], time.monotonic() + 60
            while time.monotonic() < end:
                for snapshot in await_loads(table, seen):
                    ages.append(read_ages(table, snapshot))
                    seen = max(seen, snapshot.sequence_number or 0)
            all_ages = np.concatenate(ages)
            percentiles.append(float(np.percentile(all_ages, 99)))
            print(
                f"minute {minute:2}: {len(all_ages):,} rows, median {np.median(all_ages):.3f} s, p99 {percentiles[-1]:.3f} s",
                flush=True,
            )
    # In the first minute the broker and the reader are cold.
    return [
        ("p99 from produce to read in s, worst minute but the first", max(percentiles[1:]), "at most", 0.5)
    ]


def recovery(kafka: Kafka) -> list[Target]:
    times = []
    with loading(kafka, "1 s") as (server, table):
        await_loads(table, 0)
        for _ in range(5):
            start = time.monotonic()
            server.kill()
            last = table.refresh().last_sequence_number
            server.start()
            await_loads(table, last)
            times.append(time.monotonic() - start)
    return [("SIGKILL to the first new commit in s, median of 5", statistics.median(times), "at most", 2)]


def idleness(kafka: Kafka) -> list[Target]:
    settling, watching = 15, 30
    with running_server(kafka) as server:
        for number in range(IDLE_PIPES):
            server.execute(f"CREATE TABLE t{number} (body STRING)")
            server.execute(
                f"CREATE PIPE p{number} BATCH_INTERVAL_IN_SECONDS = 1 AS COPY INTO t{number} "
                f"FROM (SELECT value::string FROM {kafka.read_kafka(kafka.create_topic(2))})"
            )
        time.sleep(settling)
        before = cpu_seconds(server.process.pid)
        time.sleep(watching)
        share = (cpu_seconds(server.process.pid) - before) / watching
        peak = server.peak_memory()
        if server.column("SELECT DISTINCT status FROM (SHOW PIPES)") != ["RUNNING"]:
            sys.exit("not all pipes are running")
    return [
        (f"{IDLE_PIPES} idle pipes, peak memory in MB", peak / MEGABYTE, "at most", 300),
        (f"{IDLE_PIPES} idle pipes, percent of a core", 100 * share, "at most", 3),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10)
    minutes = parser.parse_args().minutes
    if minutes < 2:
        parser.error("--minutes must be at least 2")
    with running_kafka() as kafka:
        return 0 if verdicts(freshness(kafka, minutes) + recovery(kafka) + idleness(kafka)) else 1


if __name__ == "__main__":
    sys.exit(main())

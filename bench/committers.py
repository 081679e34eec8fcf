"""Has more and more nodes commit to one table. docs/cluster.md gives the method."""

import argparse
import contextlib
import re
import sqlite3  # noqa: F401 (it must load the C++ library before PyArrow does)
import sys
import time
from pathlib import Path

from workloads import running_kafka

from harness.cluster import Cluster, wait_for_spread
from harness.kafka import Kafka
from harness.lakehouse import S3
from harness.postgres import Postgres
from harness.server import HTTP, Server

PARTITIONS = 32
# Nodes, and the commit interval in seconds.
STEPS = [(1, 1), (2, 1), (4, 1), (8, 1), (16, 1), (32, 1), (32, 10)]


def metric(node: Server, name: str) -> float:
    text = HTTP.open(f"{node.url}/metrics", timeout=60).read().decode()
    return float(re.findall(rf"^lakepipe_{name}\S* (\S+)$", text, re.MULTILINE)[0])


def totals(nodes: list[Server]) -> list[float]:
    return [
        sum(metric(node, "commit_conflicts_total") for node in nodes),
        metric(nodes[0], "flow_commit_duration_seconds_count"),
        metric(nodes[0], "flow_commit_duration_seconds_sum"),
        time.monotonic(),
    ]


def produce(kafka: Kafka, topic: str, seconds: float) -> int:
    """Keeps every partition busy. Returns the number of records."""
    producer, end, count = kafka.producer(), time.monotonic() + seconds, 0
    while time.monotonic() < end:
        for partition in range(PARTITIONS):
            producer.produce(topic, b"x", partition=partition)
        count += PARTITIONS
        time.sleep(0.25)
    producer.flush()
    return count


def measure(kafka: Kafka, cluster: Cluster, seconds: float) -> None:
    topic = kafka.create_topic(PARTITIONS)
    first = cluster.add()
    first.execute("CREATE TABLE t (part INT, off BIGINT)")
    first.execute(
        f"CREATE PIPE p AS COPY INTO t FROM (SELECT partition, offset FROM {kafka.read_kafka(topic)})"
    )
    print(f"{'nodes':>6}{'interval':>10}{'commits/s':>11}{'conflicts/commit':>18}{'mean commit ms':>16}")
    sent = 0
    for count, interval in STEPS:
        while len(cluster.nodes) < count:
            cluster.add()
        first.execute(f"ALTER PIPE p SET BATCH_INTERVAL_IN_SECONDS = {interval}")
        wait_for_spread(cluster.nodes, PARTITIONS, timeout=180)
        sent += produce(kafka, topic, 5 + interval)
        before = totals(cluster.nodes)
        sent += produce(kafka, topic, max(seconds, 4 * interval))
        conflicts, commits, delay, elapsed = (
            now - then for now, then in zip(totals(cluster.nodes), before, strict=True)
        )
        print(
            f"{count:6}{interval:10}{commits / elapsed:11.1f}{conflicts / commits:18.2f}{1000 * delay / commits:16.0f}",
            flush=True,
        )
    first.execute("ALTER PIPE p REFRESH")
    if first.rows("SELECT count(*), count(DISTINCT off * 100 + part) FROM t") != [[sent, sent]]:
        sys.exit("wrong output")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="of each step")
    seconds = parser.parse_args().seconds
    with running_kafka() as kafka, contextlib.ExitStack() as stack:

        def folder(name: str) -> Path:
            (kafka.folder / name).mkdir()
            return kafka.folder / name

        stack.callback((s3 := S3(folder("s3"))).stop)
        stack.callback((postgres := Postgres(folder("postgres"))).stop)
        stack.callback((cluster := Cluster(folder("nodes"), postgres.new_database(), s3)).stop)
        measure(kafka, cluster, seconds)


if __name__ == "__main__":
    main()

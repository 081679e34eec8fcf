"""Drains the orders workload from a real broker, beside the floor. docs/performance.md gives the method."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.kafka import Kafka
from harness.server import BINARIES, Server

PARTITIONS = 8
MEGABYTE = 1 << 20
TABLE = """CREATE TABLE orders (
    order_id BIGINT, customer_id BIGINT, status STRING, country STRING, sku STRING, quantity INT, amount DOUBLE,
    express BOOLEAN, session STRING, note STRING, created_at TIMESTAMP, amount_with_tax DOUBLE)"""
PIPE = """CREATE PIPE load_orders BATCH_INTERVAL_IN_SECONDS = 10 RESET_KAFKA_GROUP_OFFSETS = 'earliest'
AS COPY INTO orders FROM (
    SELECT o['order_id']::BIGINT, o['customer_id']::BIGINT, o['status']::STRING, o['country']::STRING, o['sku']::STRING,
           o['quantity']::INT, o['amount']::DOUBLE, o['express']::BOOLEAN, o['session']::STRING, o['note']::STRING,
           o['created_at']::TIMESTAMP, o['amount']::DOUBLE * 1.10
    FROM (SELECT parse_json(value::string) AS o FROM {source})
    WHERE o['status']::STRING = 'paid' AND o['amount']::DOUBLE > 0)"""


@dataclass(frozen=True)
class Workload:
    topic: str
    records: int
    expected: dict[str, int]


@dataclass(frozen=True)
class Figures:
    per_second: float
    per_cpu_second: float
    peak_bytes: float
    bytes_per_row: float


def produce(kafka: Kafka, records: int, bad_every: int = 0) -> Workload:
    topic = kafka.create_topic(PARTITIONS)
    arguments = [BINARIES / "bench_produce", kafka.address, topic, PARTITIONS, records, bad_every]
    return Workload(topic, records, json.loads(subprocess.check_output(list(map(str, arguments)))))


def figures(
    workload: Workload, found: dict[str, int], seconds: float, cpu: float, peak: int, output: Path
) -> Figures:
    if found != workload.expected:
        sys.exit(f"wrong output: {found}, not {workload.expected}")
    written = sum(path.stat().st_size for path in output.rglob("*.parquet"))
    return Figures(workload.records / seconds, workload.records / cpu, peak, written / found["rows"])


def run_floor(kafka: Kafka, workload: Workload, folder: Path) -> Figures:
    arguments = [
        BINARIES / "bench_floor",
        kafka.address,
        workload.topic,
        PARTITIONS,
        workload.records,
        folder / "o.parquet",
    ]
    start = time.monotonic()
    with subprocess.Popen(list(map(str, arguments)), stdout=subprocess.PIPE) as process:
        _, _, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - start
        found = json.loads(process.communicate()[0])
    return figures(workload, found, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, folder)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run_pipe(kafka: Kafka, workload: Workload, folder: Path) -> Figures:
    server = Server(folder)
    try:
        server.execute("ALTER VCLUSTER default SET VCLUSTER_SIZE = 2")
        server.execute(TABLE)
        start, cpu_before = time.monotonic(), cpu_seconds(server.process.pid)
        # A group of its own, so that no run sees another's offsets.
        server.execute(PIPE.format(source=kafka.read_kafka(workload.topic, folder.name, max_bad=100_000)))
        server.execute("ALTER PIPE load_orders REFRESH")
        seconds, cpu = time.monotonic() - start, cpu_seconds(server.process.pid) - cpu_before
        peak = server.peak_memory()
        [[rows, id_sum]] = server.rows("SELECT count(*), sum(order_id) FROM orders")
        found = {
            "rows": rows,
            "id_sum": id_sum,
            "bad": server.value("SELECT count(*) FROM system.dead_letters"),
        }
    finally:
        server.stop()
    return figures(workload, found, seconds, cpu, peak, server.data / "warehouse" / "public")


def measure(kafka: Kafka, records: int, runs: int) -> dict[str, Figures]:
    print(f"Producing {records:,} orders, a tenth of that, and a quarter with 1% bad records", flush=True)
    full, tenth, bad = (
        produce(kafka, records),
        produce(kafka, records // 10),
        produce(kafka, records // 4, 100),
    )
    cases: dict[str, tuple[Callable[[Kafka, Workload, Path], Figures], Workload]] = {
        "floor": (run_floor, full),
        "pipe": (run_pipe, full),
        "pipe, a tenth of the backlog": (run_pipe, tenth),
        "pipe, 1% bad records": (run_pipe, bad),
    }
    results: dict[str, list[Figures]] = {name: [] for name in cases}
    # The cases take turns, so that a slow minute on the machine does not fall on one alone.
    for run in range(runs):
        print(f"Run {run + 1} of {runs}", flush=True)
        for name, (function, workload) in cases.items():
            with tempfile.TemporaryDirectory(dir=kafka.folder) as folder:
                results[name].append(function(kafka, workload, Path(folder)))
    return {
        name: Figures(
            **{field: statistics.median(vars(one)[field] for one in all_runs) for field in vars(all_runs[0])}
        )
        for name, all_runs in results.items()
    }


def report(results: dict[str, Figures]) -> bool:
    print(f"\n{'':30}{'records/s':>12}{'records/CPU-s':>15}{'peak MB':>9}{'bytes/row':>11}")
    for name, one in results.items():
        print(
            f"{name:30}{one.per_second:12,.0f}{one.per_cpu_second:15,.0f}{one.peak_bytes / MEGABYTE:9.0f}{one.bytes_per_row:11.1f}"
        )
    floor, pipe, tenth, bad = results.values()
    targets = [
        ("CPU a record, against the floor", floor.per_cpu_second / pipe.per_cpu_second, 1.5),
        ("peak memory in MB", pipe.peak_bytes / MEGABYTE, 512),
        ("peak memory, against a tenth of the backlog", pipe.peak_bytes / tenth.peak_bytes, 1.25),
        ("time a record with 1% bad, against none", pipe.per_second / bad.per_second, 2),
    ]
    print()
    for name, value, most in targets:
        print(f"{name:46}{value:8.2f}   at most {most:<5} {'ok' if value <= most else 'MISSED'}")
    return all(value <= most for _, value, most in targets)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=20_000_000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    # Beside the build rather than in /tmp, which may be memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=BINARIES.parent) as folder:
        kafka = Kafka(Path(folder))
        try:
            return 0 if report(measure(kafka, arguments.records, arguments.runs)) else 1
        finally:
            kafka.stop()


if __name__ == "__main__":
    sys.exit(main())

"""Drains a workload with lakepipe, or with the floor."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from measure import Checker, Effort, Figures, cpu_seconds
from pyiceberg.table import Table
from pyiceberg.table.snapshots import Snapshot
from workloads import ORDER, PARTITIONS, TAXED, WIDE_ORDER, Columns, Lake, Workload, data_files

from harness.kafka import Kafka
from harness.server import BINARIES, Server

FILTER = "status = 'paid' AND amount > 0"


@dataclass(frozen=True)
class Stage:
    kafka: Kafka
    lake: Lake
    registry_url: str
    checker: Checker


@contextlib.contextmanager
def running_server(kafka: Kafka, *flags: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory(dir=kafka.folder) as folder:
        server = Server(Path(folder), *flags)
        try:
            yield server
        finally:
            server.stop()


def await_loads(table: Table, after: int, patience: int = 60) -> list[Snapshot]:
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        if loads := [
            one
            for one in table.refresh().snapshots()
            if one.sequence_number
            and one.sequence_number > after
            and one.summary
            and one.summary["lakepipe.action"] == "load"
        ]:
            return loads
        time.sleep(0.02)
    sys.exit(f"nothing was committed for {patience} s")


def floor(stage: Stage, workload: Workload, folder: Path) -> Figures:
    output = str(folder / "orders.parquet")
    arguments = [
        BINARIES / "bench_floor",
        stage.kafka.address,
        workload.topic,
        PARTITIONS,
        workload.records,
        output,
    ]
    start = time.monotonic()
    with subprocess.Popen(list(map(str, arguments)), stdout=subprocess.PIPE) as process:
        _, _, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - start
        peak = int(process.communicate()[0])
    return stage.checker.figures(
        workload, [output], Effort(workload.records, seconds, usage.ru_utime + usage.ru_stime, peak)
    )


def source_sql(kafka: Kafka, topic: str, columns: Columns, options: str) -> str:
    return (
        f"CREATE TABLE orders ({', '.join(map(' '.join, columns.items()))}) WITH (connector = 'kafka', "
        f"bootstrap_servers = '{kafka.address}', topic = '{topic}', source.offset = 'earliest', {options})"
    )


def drain(stage: Stage, workload: Workload, folder: Path, statements: list[str]) -> Effort:
    """Runs the statements, and times the last until the flow that it creates has committed everything."""
    server = Server(folder)
    try:
        server.execute("ALTER VCLUSTER default SET VCLUSTER_SIZE = 2")
        server.execute(f"CREATE CATALOG lake WITH (type = 'rest', uri = '{stage.lake.url}')")
        for statement in statements[:-1]:
            server.execute(statement)
        start, cpu_before = time.monotonic(), cpu_seconds(server.process.pid)
        server.execute(statements[-1])
        if statements[-1].startswith("CREATE PIPE"):
            server.execute("ALTER PIPE p REFRESH")
        else:
            while (state := server.pipeline())["state"] != "Finished":
                assert state["state"] != "Failed", state
                time.sleep(0.1)
        effort = Effort(
            workload.records,
            time.monotonic() - start,
            cpu_seconds(server.process.pid) - cpu_before,
            server.peak_memory(),
        )
        if (letters := server.value("SELECT count(*) FROM system.dead_letters")) != workload.bad:
            sys.exit(f"wrong output: {letters} dead letters, not {workload.bad}")
        return effort
    finally:
        server.stop()


def pipeline(stage: Stage, workload: Workload, folder: Path, partitioned: bool = False) -> Figures:
    columns = WIDE_ORDER if workload.kind == "wide" else ORDER
    table = stage.lake.new_table(folder, columns | TAXED, partitioned)
    format = (
        f"'avro', schema_registry.endpoint = '{stage.registry_url}'" if workload.kind == "avro" else "'json'"
    )
    statements = [
        source_sql(stage.kafka, workload.topic, columns, f"source.end_offset = 'latest', format = {format}"),
        f"CREATE TABLE sink WITH (connector = 'iceberg', catalog = 'lake', namespace = 'bench', table_name = '{table.name()[-1]}')",
        "CREATE STREAMING PIPELINE p WITH (checkpoint_interval = '10 s', parallelism = 2) AS "
        f"INSERT INTO sink SELECT *, amount * 1.10 FROM orders WHERE {FILTER}",
    ]
    effort = drain(stage, workload, folder, statements)
    return stage.checker.figures(workload, data_files(table), effort)


def pipe(stage: Stage, workload: Workload, folder: Path, raw: bool = False) -> Figures:
    table = stage.lake.new_table(
        folder, {"part": "INT", "off": "BIGINT", "value": "STRING"} if raw else ORDER | TAXED
    )
    source = stage.kafka.read_kafka(workload.topic, folder.name)
    fields = ", ".join(f"o['{name}']::{type} AS {name}" for name, type in ORDER.items())
    query = (
        f"SELECT partition, offset, value::string FROM {source}"
        if raw
        else f"SELECT *, amount * 1.10 FROM (SELECT {fields} FROM (SELECT parse_json(value::string) AS o FROM {source})) WHERE {FILTER}"
    )
    create = (
        "CREATE PIPE p BATCH_INTERVAL_IN_SECONDS = 10 RESET_KAFKA_GROUP_OFFSETS = 'earliest' "
        f"AS COPY INTO lake.bench.{table.name()[-1]} FROM ({query})"
    )
    effort = drain(stage, workload, folder, [create])
    return stage.checker.figures(workload, data_files(table), effort, raw)

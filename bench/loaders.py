"""Drains a workload with lakepipe, or with the floor."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from datasets import ORDER, ORDERS, Columns, fields
from measure import Checker, Effort, Figures, cpu_seconds
from pyiceberg.table import Table
from pyiceberg.table.snapshots import Snapshot
from schemas import sql_type
from workloads import PARTITIONS, Lake, Workload, data_files

from harness.kafka import Kafka
from harness.server import BINARIES, Server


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


def source_sql(kafka: Kafka, topic: str, columns: Columns, options: str, listener: str = "PLAIN") -> str:
    declared = ", ".join(f"{name} {sql_type(type)}" for name, type, _ in fields(columns))
    if listener == "TLS":
        options += f", client_configs = 'security.protocol=SSL,ssl.ca.location={kafka.folder / 'ca.pem'}'"
    return (
        f"CREATE TABLE src ({declared}) WITH (connector = 'kafka', "
        f"bootstrap_servers = '{kafka.addresses[listener]}', topic = '{topic}', source.offset = 'earliest', {options})"
    )


def drain(
    stage: Stage, workload: Workload, folder: Path, statements: list[str], flags: Sequence[str] = ()
) -> Effort:
    """Runs the statements, and times the last until the flow that it creates has committed everything."""
    server = Server(folder, *flags)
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


def pipeline(
    stage: Stage,
    workload: Workload,
    folder: Path,
    partitioned: bool = False,
    listener: str = "PLAIN",
    flags: Sequence[str] = (),
) -> Figures:
    dataset, format = workload.recipe.dataset, workload.recipe.format
    table = stage.lake.new_table(folder, dataset.output, partitioned)
    options = "source.end_offset = 'latest', format = " + (
        f"'{format}', schema_registry.endpoint = '{stage.registry_url}'"
        if format in ("avro", "protobuf")
        else "'json'"
    )
    statements = [
        source_sql(stage.kafka, workload.topic, dataset.columns, options, listener),
        f"CREATE TABLE sink WITH (connector = 'iceberg', catalog = 'lake', namespace = 'bench', table_name = '{table.name()[-1]}')",
        "CREATE STREAMING PIPELINE p WITH (checkpoint_interval = '10 s') AS "
        f"INSERT INTO sink {dataset.query('src')}",
    ]
    effort = drain(stage, workload, folder, statements, flags)
    return stage.checker.figures(workload, data_files(table), effort)


def pipe(stage: Stage, workload: Workload, folder: Path, raw: bool = False) -> Figures:
    table = stage.lake.new_table(
        folder, {"part": "INT", "off": "BIGINT", "value": "STRING"} if raw else ORDERS.output
    )
    source = stage.kafka.read_kafka(workload.topic, folder.name)
    casts = ", ".join(f"o['{name}']::{type} AS {name}" for name, type in ORDER.items())
    query = (
        f"SELECT partition, offset, value::string FROM {source}"
        if raw
        else ORDERS.query(f"(SELECT {casts} FROM (SELECT parse_json(value::string) AS o FROM {source}))")
    )
    create = (
        "CREATE PIPE p BATCH_INTERVAL_IN_SECONDS = 10 RESET_KAFKA_GROUP_OFFSETS = 'earliest' "
        f"AS COPY INTO lake.bench.{table.name()[-1]} FROM ({query})"
    )
    effort = drain(stage, workload, folder, [create])
    return stage.checker.figures(workload, data_files(table), effort, raw)

"""Drains a workload with Flink, Spark or Kafka Connect, each in one JVM."""

import bisect
import importlib.util
import os
import subprocess
import time
from pathlib import Path

from loaders import Stage
from measure import Effort, Figures, cpu_seconds, peak_bytes
from pyiceberg.table import Table
from workloads import ORDER, TAXED, Workload, data_files

from harness.ports import reserve_ports

JARS = Path(os.environ["LAKEPIPE_PEER_JARS"])
HEAP_MB = 1024
PATIENCE_SECONDS = 120
OPENED = ("util", "nio", "lang", "time", "lang.invoke", "net", "util.concurrent")


class PeerFailed(Exception):
    pass


def progress(table: Table) -> list[tuple[float, int]]:
    """When each commit that added rows was made, and how many the table had then."""
    commits = sorted(table.refresh().snapshots(), key=lambda one: one.timestamp_ms)
    return [
        (one.timestamp_ms / 1000, int(one.summary["total-records"] or 0))
        for one in commits
        if one.summary and int(one.summary["added-records"] or 0)
    ]


def follow(process: subprocess.Popen[bytes], workload: Workload, table: Table) -> Effort:
    """Leaves out start-up and warm-up, until the second commit, and the last commit, which is partly idle."""
    samples = [(time.time(), 0.0)]
    commits: list[tuple[float, int]] = []
    while not commits or commits[-1][1] < workload.rows:
        if (
            process.poll() is not None
            or time.time() - (commits or samples)[-1 if commits else 0][0] > PATIENCE_SECONDS
        ):
            raise PeerFailed("it ended, or stopped committing")
        samples.append((time.time(), cpu_seconds(process.pid)))
        if len(samples) % 40 == 0:
            commits = progress(table)
        time.sleep(0.05)
    if len(commits) < 4:
        raise PeerFailed(f"{len(commits)} commits are too few to time it: pass more --records")
    (start, rows_before), (end, rows_after) = commits[1], commits[-2]
    cpu_before, cpu_after = (samples[bisect.bisect(samples, (moment,))][1] for moment in (start, end))
    records = (rows_after - rows_before) / workload.rows * workload.records
    return Effort(records, end - start, cpu_after - cpu_before, peak_bytes(process.pid))


def connect_arguments(stage: Stage, workload: Workload, folder: Path, table: str) -> list[str]:
    (folder / "worker.properties").write_text(
        f"""
        bootstrap.servers={stage.kafka.address}
        listeners=http://127.0.0.1:{reserve_ports(1)[0]}
        offset.storage.file.filename=offsets
        # A task with no records left answers the coordinator only this often.
        offset.flush.interval.ms=2000
        plugin.discovery=hybrid_warn
        key.converter=org.apache.kafka.connect.converters.ByteArrayConverter
        value.converter=org.apache.kafka.connect.json.JsonConverter
        value.converter.schemas.enable=false
        consumer.max.poll.records=5000
    """.rstrip()
    )
    (folder / "sink.properties").write_text(
        f"""
        name={folder.name}
        connector.class=org.apache.iceberg.connect.IcebergSinkConnector
        tasks.max=2
        topics={workload.topic}
        transforms=query
        transforms.query.type=ConnectOrders
        iceberg.tables={table}
        iceberg.catalog.type=rest
        iceberg.catalog.uri={stage.lake.url}
        iceberg.catalog.io-impl=org.apache.iceberg.hadoop.HadoopFileIO
        iceberg.control.topic={stage.kafka.create_topic()}
        iceberg.control.commit.interval-ms=10000
        iceberg.kafka.auto.offset.reset=earliest
    """.rstrip()
    )
    return ["org.apache.kafka.connect.cli.ConnectStandalone", "worker.properties", "sink.properties"]


def peer(stage: Stage, workload: Workload, folder: Path, name: str, heap_mb: int = HEAP_MB) -> Figures:
    table = stage.lake.new_table(folder, ORDER | TAXED)
    table_name, program = ".".join(table.name()), f"{name.title()}Orders"
    pyspark = importlib.util.find_spec("pyspark")
    assert pyspark and pyspark.origin
    own_jars = [Path(pyspark.origin).with_name("jars") / "*"] if name == "spark" else []
    class_path = ":".join(map(str, [*own_jars, JARS / name / "*", folder / "classes"]))
    source = Path(__file__).with_name("peers") / f"{program}.java"
    subprocess.run(
        ["javac", "-nowarn", "-proc:none", "-cp", class_path, "-d", folder / "classes", source], check=True
    )
    command = [
        "java", f"-Xmx{heap_mb}m", "-XX:+UseParallelGC", "-XX:+ExitOnOutOfMemoryError", f"-Djava.io.tmpdir={folder}",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
        *(f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in OPENED), "-cp", class_path,
    ]  # fmt: skip
    if name == "connect":
        command += connect_arguments(stage, workload, folder, table_name)
    else:
        command += [program, stage.kafka.address, workload.topic, stage.lake.url, table_name]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            effort = follow(process, workload, table)
        except PeerFailed as failure:
            raise PeerFailed(f"{name}: {failure}\n{(folder / 'log').read_text()[-4000:]}") from None
        finally:
            process.kill()
    return stage.checker.figures(workload, data_files(table), effort)

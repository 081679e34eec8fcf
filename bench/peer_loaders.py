"""Drains a workload with Flink, Spark or Kafka Connect, each in one JVM."""

import bisect
import contextlib
import importlib.util
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import flink_sql
from loaders import Stage
from measure import Effort, Figures, cpu_seconds, peak_bytes
from pyiceberg.table import Table
from workloads import Workload, data_files

from harness.ports import reserve_ports

JARS = Path(os.environ["LAKEPIPE_PEER_JARS"])
HEAP_MB = 1024
PATIENCE_SECONDS = 120
LEAST_COMMITS = 4
Commits = list[tuple[float, int]]
OPENED = ("util", "nio", "lang", "time", "lang.invoke", "net", "util.concurrent")


class PeerFailed(Exception):
    pass


@dataclass(frozen=True)
class Trace:
    """A peer's CPU-seconds, and how far its commits had got, each by time."""

    samples: list[tuple[float, float]]
    commits: Commits
    peak_bytes: int

    def between(self, first: tuple[float, int], last: tuple[float, int], scale: float = 1) -> Effort:
        before, after = (self.samples[bisect.bisect(self.samples, (one[0],))][1] for one in (first, last))
        return Effort((last[1] - first[1]) * scale, last[0] - first[0], after - before, self.peak_bytes)

    def whole(self) -> Effort:
        return self.between((self.samples[0][0], 0), self.commits[-1])

    def warm(self, scale: float = 1) -> Effort:
        """Leaves out start-up and warm-up, until the second commit, and the last commit, which is partly idle."""
        if len(self.commits) < LEAST_COMMITS:
            raise PeerFailed(f"{len(self.commits)} commits are too few to time it: pass more --records")
        return self.between(self.commits[1], self.commits[-2], scale)


def progress(table: Table, totals: Sequence[str] = ("total-records",)) -> Commits:
    """When each commit that raised these totals of the summary was made, and their sum then."""
    commits: Commits = []
    for one in sorted(table.refresh().snapshots(), key=lambda one: one.timestamp_ms):
        done = sum(int(one.summary[name] or 0) for name in totals) if one.summary else 0
        if done > (commits[-1][1] if commits else 0):
            commits.append((one.timestamp_ms / 1000, done))
    return commits


def follow(
    process: subprocess.Popen[bytes], look: Callable[[], Commits], goal: int, pause: float = 2
) -> Trace:
    """Samples the process until its commits reach the goal, looking at them every `pause` seconds."""
    samples = [(time.time(), 0.0)]
    commits: Commits = []
    looked = samples[0][0]
    while not commits or commits[-1][1] < goal:
        if (
            process.poll() is not None
            or time.time() - (commits[-1] if commits else samples[0])[0] > PATIENCE_SECONDS
        ):
            raise PeerFailed("it ended, or stopped committing")
        time.sleep(0.05)
        if time.time() - looked >= pause:
            commits, looked = look(), time.time()
        samples.append((time.time(), cpu_seconds(process.pid)))
    return Trace(samples, commits, peak_bytes(process.pid))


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


@contextlib.contextmanager
def running_peer(
    name: str,
    program: str,
    arguments: list[str],
    folder: Path,
    heap_mb: int = HEAP_MB,
    generated: Sequence[Path] = (),
) -> Iterator[subprocess.Popen[bytes]]:
    """Compiles the program, and starts a JVM whose arguments begin with its main class."""
    pyspark = importlib.util.find_spec("pyspark")
    assert pyspark and pyspark.origin
    own_jars = [Path(pyspark.origin).with_name("jars") / "*"] if name == "spark" else []
    class_path = ":".join(map(str, [*own_jars, JARS / name / "*", folder / "classes"]))
    sources = Path(__file__).with_name("peers")
    compiler = ["javac", "-nowarn", "-proc:none", "-cp", class_path, "-sourcepath", str(sources)]
    subprocess.run([*compiler, "-d", folder / "classes", sources / f"{program}.java", *generated], check=True)
    command = [
        "java", f"-Xmx{heap_mb}m", "-XX:+UseParallelGC", "-XX:+ExitOnOutOfMemoryError", f"-Djava.io.tmpdir={folder}",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
        *(f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in OPENED), "-cp", class_path, *arguments,
    ]  # fmt: skip
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        except PeerFailed as failure:
            raise PeerFailed(f"{name}: {failure}\n{(folder / 'log').read_text()[-4000:]}") from None
        finally:
            process.kill()


def peer(
    stage: Stage,
    workload: Workload,
    folder: Path,
    name: str,
    heap_mb: int = HEAP_MB,
    partitioned: bool = False,
) -> Figures:
    """Only Flink takes other workloads than JSON orders."""
    table = stage.lake.new_table(folder, workload.recipe.dataset.output, partitioned)
    table_name, program = ".".join(table.name()), f"{name.title()}Orders"
    generated = []
    if name == "flink":
        program = "FlinkSql"
        arguments = [
            program,
            stage.lake.url,
            *flink_sql.statements(workload, stage.kafka.address, table_name),
        ]
        if workload.recipe.format == "bare_protobuf":
            generated.append(flink_sql.generate_message_class(workload.recipe.dataset.columns, folder))
    elif name == "connect":
        arguments = connect_arguments(stage, workload, folder, table_name)
    else:
        arguments = [program, stage.kafka.address, workload.topic, stage.lake.url, table_name]
    with running_peer(name, program, arguments, folder, heap_mb, generated) as process:
        effort = follow(process, lambda: progress(table), workload.rows).warm(
            workload.records / workload.rows
        )
    return stage.checker.figures(workload, data_files(table), effort)

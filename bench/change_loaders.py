"""Mirrors a feed of changes with lakepipe, or with Flink."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from change_feed import KEY, Feed
from datasets import ORDER
from loaders import await_loads, running_server
from measure import MEGABYTE, Effort, cpu_seconds
from peer_loaders import Commits, Trace, follow, progress, running_peer
from spark_reader import head
from workloads import Lake

from harness.readers import iceberg_table
from harness.server import Server

COLUMNS = ", ".join(map(" ".join, ORDER.items()))
# Maintenance looks at a table 15 s after a commit.
QUIET_SECONDS = 20
IDLE_SHARE = 0.1
PATIENCE_SECONDS = 1800


class Mirror:
    """lakepipe's pipeline `p` into the table `t`."""

    def __init__(self, server: Server, feed: Feed) -> None:
        self.server, self.feed = server, feed
        server.execute("ALTER VCLUSTER default SET VCLUSTER_SIZE = 2")
        server.execute(
            f"CREATE TABLE src ({COLUMNS}, PRIMARY KEY ({KEY}) NOT ENFORCED) WITH (connector = 'kafka', "
            f"bootstrap_servers = '{feed.kafka.address}', topic = '{feed.topic}', format = 'debezium_json', "
            "'source.offset' = 'earliest')"
        )
        server.execute(f"CREATE TABLE t ({COLUMNS}, PRIMARY KEY ({KEY}))")
        self.table = iceberg_table(server, "t")

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.server.process.pid)

    def drain(self) -> tuple[Effort, Effort]:
        """What the backlog took to its last commit, and the same with the CPU and memory of maintenance after it."""
        start, before = time.monotonic(), self.cpu_seconds()
        self.server.execute(
            "CREATE STREAMING PIPELINE p WITH (parallelism = 2, checkpoint_interval = '10 s') "
            "AS INSERT INTO t SELECT * FROM src"
        )
        self.catch_up()
        loaded = Effort(
            self.feed.totals.changes,
            time.monotonic() - start,
            self.cpu_seconds() - before,
            self.server.peak_memory(),
        )
        self.settle()
        return loaded, replace(
            loaded, cpu_seconds=self.cpu_seconds() - before, peak_bytes=self.server.peak_memory()
        )

    def set_interval(self, interval: str) -> None:
        self.server.execute(f"ALTER STREAMING PIPELINE p SET (checkpoint_interval = '{interval}')")

    def catch_up(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            # A long backlog outlasts one request.
            with contextlib.suppress(TimeoutError):
                self.server.execute("ALTER STREAMING PIPELINE p REFRESH")
                return
        sys.exit(f"the pipeline did not catch up: {self.server.pipeline()}")

    def settle(self) -> None:
        """Waits until the table stays the same and the server idle, since a long compaction commits only at its end."""
        start = active = time.monotonic()
        while time.monotonic() - active < QUIET_SECONDS:
            if time.monotonic() - start > PATIENCE_SECONDS:
                sys.exit("maintenance did not come to rest")
            snapshot, used = head(self.table).snapshot_id, self.cpu_seconds()
            time.sleep(1)
            if head(self.table).snapshot_id != snapshot or self.cpu_seconds() - used > IDLE_SHARE:
                active = time.monotonic()
        for error in self.server.column(
            "SELECT error_message FROM information_schema.job_history WHERE job_type = 'MAINTENANCE' AND status = 'FAILED'"
        ):
            print(f"Maintenance failed: {error}", flush=True)

    def recover(self, changes: int, lose_index: bool) -> float:
        """Kills the server just after a commit, and returns the seconds until it has committed new changes."""
        self.feed.send(changes)
        self.catch_up()
        start = time.monotonic()
        self.server.kill()
        dying = time.monotonic() - start
        if lose_index:
            shutil.rmtree(self.server.data / "cache")
        self.feed.send(changes)
        last = self.table.refresh().last_sequence_number
        start = time.monotonic()
        self.server.start()
        await_loads(self.table, last, PATIENCE_SECONDS)
        return dying + time.monotonic() - start


@contextlib.contextmanager
def lakepipe_mirror(feed: Feed, memory_mb: int) -> Iterator[Mirror]:
    with running_server(feed.kafka, "--memory-limit", str(memory_mb * MEGABYTE)) as server:
        yield Mirror(server, feed)


class FlinkMirror:
    def __init__(self, lake: Lake, feed: Feed, folder: Path) -> None:
        self.lake, self.feed, self.folder = lake, feed, folder
        self.table = lake.new_table(folder, ORDER, key=KEY)

    def running(
        self, interval: str, since_ms: int
    ) -> contextlib.AbstractContextManager[subprocess.Popen[bytes]]:
        program, name = "FlinkChanges", ".".join(self.table.name())
        arguments = [self.feed.kafka.address, self.feed.topic, self.lake.url, name, interval, str(since_ms)]
        return running_peer("flink", program, [program, *arguments], self.folder)

    def commits(self) -> Commits:
        # Flink writes one delete for each change, even an insert: by position if the row is of the same checkpoint.
        return progress(self.table, ("total-equality-deletes", "total-position-deletes"))

    def drain(self) -> Trace:
        with self.running("10 s", 0) as process:
            return follow(process, self.commits, self.feed.totals.changes)

    def trickle(self, commits: int, changes: int) -> None:
        """Goes on after `drain`. Flink commits by the clock, so it may split a step's changes in two."""
        before = len(self.commits())
        with self.running("250 ms", int(time.time() * 1000)) as process:
            while len(self.commits()) - before < commits:
                self.feed.send(changes)
                follow(process, self.commits, self.feed.totals.changes, pause=0.1)


@contextlib.contextmanager
def flink_mirror(feed: Feed, lake: Lake) -> Iterator[FlinkMirror]:
    with tempfile.TemporaryDirectory(dir=feed.kafka.folder) as folder:
        yield FlinkMirror(lake, feed, Path(folder))

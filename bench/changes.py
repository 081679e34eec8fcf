"""Mirrors Debezium's changes of orders with lakepipe and with Flink. docs/performance.md gives the method."""

import argparse
import contextlib
import sqlite3  # noqa: F401 (it must load the C++ library before PyArrow does)
import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import chart
from change_feed import Feed, feeding
from change_loaders import Mirror, flink_mirror, lakepipe_mirror
from measure import MEGABYTE, Effort, Target, verdicts
from peer_loaders import LEAST_COMMITS
from spark_reader import Reader, Version, head, running_reader
from workloads import Lake, running_kafka

from harness.kafka import Kafka

CASES = ("load", "large", "restart", "scan")
LOADERS = ("lakepipe", "flink")
CHANGES_AROUND_A_KILL = 10_000


def rate(effort: Effort) -> float:
    return effort.records / effort.cpu_seconds


def middle(efforts: list[Effort]) -> Effort:
    """The run of the median rate."""
    return sorted(efforts, key=rate)[len(efforts) // 2]


def charted_medians(efforts: list[Effort]) -> tuple[float, float]:
    return statistics.median(map(rate, efforts)), statistics.median(one.peak_bytes for one in efforts)


def load_heading(keys: int, changes: int) -> None:
    title = f"{changes:,} changes of {keys:,} keys"
    print(
        f"\n{title:40}{'changes/s':>11}{'changes/CPU-s':>15}{'peak MB':>9}{'data files':>12}{'delete files':>14}",
        flush=True,
    )


def show_load(name: str, one: Effort, version: Version | None = None) -> None:
    files = f"{version.data_files:12}{version.delete_files:14}" if version else ""
    print(
        f"{name:40}{one.records / one.seconds:11,.0f}{rate(one):15,.0f}{one.peak_bytes / MEGABYTE:9.0f}{files}",
        flush=True,
    )


def show_scan(name: str, version: Version, seconds: float) -> None:
    print(f"{name:40}{seconds:11.2f}{version.data_files:12}{version.delete_files:14}", flush=True)


@dataclass
class Bench:
    options: argparse.Namespace
    kafka: Kafka
    lake: Lake
    reader: Reader
    # What lakepipe took in the case `load`, for `large` to be held against.
    usual: Effort | None = None

    def drain(self, mirror: Mirror) -> Effort:
        loaded, settled = mirror.drain()
        show_load("lakepipe, to its last commit", loaded)
        show_load("lakepipe, until maintenance rests", settled, head(mirror.table))
        self.reader.check(head(mirror.table), mirror.feed.totals)
        return settled

    def drain_with_flink(self, feed: Feed) -> Effort:
        """The better of two timings: one has its warm-up, and the other lacks most of the cheap inserts."""
        with flink_mirror(feed, self.lake) as flink:
            trace = flink.drain()
            efforts = [trace.whole()]
            show_load("Flink, from its start", efforts[0], head(flink.table))
            if len(trace.commits) >= LEAST_COMMITS:
                efforts.append(trace.warm())
                show_load("Flink, second commit to last but one", efforts[1])
            self.reader.check(head(flink.table), feed.totals)
        return max(efforts, key=rate)

    def load(self) -> Iterator[Target]:
        options, ours, flinks = self.options, [], []
        load_heading(options.keys, options.changes)
        with feeding(self.kafka, options.keys, options.changes) as feed:
            for _ in range(options.runs):
                if "lakepipe" in options.loaders:
                    with lakepipe_mirror(feed, options.memory_mb) as mirror:
                        ours.append(self.drain(mirror))
                if "flink" in options.loaders:
                    flinks.append(self.drain_with_flink(feed))
        if ours:
            self.usual = middle(ours)
            if flinks:
                yield (
                    "changes a CPU-second, against Flink",
                    rate(self.usual) / rate(middle(flinks)),
                    "at least",
                    3,
                )
                if options.charted:
                    chart.update("keyed", charted_medians(ours), charted_medians(flinks))
            yield "peak memory in MB", max(one.peak_bytes for one in ours) / MEGABYTE, "at most", 500

    def large(self) -> Iterator[Target]:
        options = self.options
        load_heading(options.large_keys, options.large_changes)
        with (
            feeding(self.kafka, options.large_keys, options.large_changes) as feed,
            lakepipe_mirror(feed, options.memory_mb) as mirror,
        ):
            effort = self.drain(mirror)
            yield "many keys: peak memory in MB", effort.peak_bytes / MEGABYTE, "at most", options.memory_mb
            if self.usual:
                print(
                    f"Its peak memory is {effort.peak_bytes / self.usual.peak_bytes:.2f} times that with few keys"
                )
                yield (
                    "many keys: changes a CPU-second, against few",
                    rate(effort) / rate(self.usual),
                    "at least",
                    0.5,
                )
            if "restart" in options.cases:
                yield from self.restart(mirror)

    def restart(self, mirror: Mirror) -> Iterator[Target]:
        mirror.set_interval("1 s")
        print("\nSIGKILL to the first new commit, at a 1 s interval")
        for lose_index in (False, True):
            times = [mirror.recover(CHANGES_AROUND_A_KILL, lose_index) for _ in range(self.options.kills)]
            print(
                f"{'without' if lose_index else 'with'} the index: {', '.join(f'{one:.2f}' for one in times)} s; "
                f"the last in {mirror.server.peak_memory() / MEGABYTE:.0f} MB",
                flush=True,
            )
            if not lose_index:
                yield "SIGKILL to the first new commit in s, median", statistics.median(times), "at most", 5
        mirror.catch_up()
        self.reader.check(head(mirror.table), mirror.feed.totals)

    def time_scans(self, versions: dict[str, Version], feed: Feed, scans: int) -> list[float]:
        """The check warms Spark up. Then the versions take turns."""
        for version in versions.values():
            self.reader.check(version, feed.totals)
        rounds = [[self.reader.scan_seconds(one) for one in versions.values()] for _ in range(scans)]
        medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
        for (name, version), seconds in zip(versions.items(), medians, strict=True):
            show_scan(name, version, seconds)
        return medians

    def scan_ours(self) -> Iterator[Target]:
        options = self.options
        with (
            feeding(self.kafka, options.keys, options.keys) as feed,
            lakepipe_mirror(feed, options.memory_mb) as mirror,
        ):
            mirror.drain()
            # So that only REFRESH commits.
            mirror.set_interval("1 hour")
            files = []
            for _ in range(options.commits):
                feed.send(options.commit_changes)
                mirror.catch_up()
                last = head(mirror.table)
                files.append(last.data_files + last.delete_files)
            versions = {f"lakepipe, at commit {options.commits:,}": last}
            mirror.settle()
            versions["lakepipe, once maintenance rests"] = head(mirror.table)
            mirror.server.execute("OPTIMIZE t")
            versions["lakepipe, after OPTIMIZE"] = head(mirror.table)
            busy, rested, compacted = self.time_scans(versions, feed, options.scans)
        half = len(files) // 2
        print(
            f"Live files were at most {max(files[:half])} in the first half of the commits, and {max(files[half:])} in the second"
        )
        yield "scan at the last commit, against compacted", busy / compacted, "at most", 2
        yield "scan once maintenance rests, against compacted", rested / compacted, "at most", 2
        yield "live files, most", max(files), "at most", 200

    def scan_flinks(self) -> None:
        options = self.options
        with feeding(self.kafka, options.keys, options.keys) as feed, flink_mirror(feed, self.lake) as flink:
            before = len(flink.drain().commits)
            flink.trickle(options.flink_commits, options.commit_changes)
            name = f"Flink, at commit {len(flink.commits()) - before:,}"
            self.time_scans({name: head(flink.table)}, feed, options.flink_scans)

    def scan(self) -> Iterator[Target]:
        title = f"Commits of {self.options.commit_changes:,} changes"
        print(f"\n{title:40}{'scan in s':>11}{'data files':>12}{'delete files':>14}", flush=True)
        if "lakepipe" in self.options.loaders:
            yield from self.scan_ours()
        if "flink" in self.options.loaders:
            self.scan_flinks()

    def run(self) -> Iterator[Target]:
        cases = set(self.options.cases)
        if "load" in cases:
            yield from self.load()
        if cases & {"large", "restart"} and "lakepipe" in self.options.loaders:
            yield from self.large()
        if "scan" in cases:
            yield from self.scan()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument(
        "--cases", nargs="+", choices=CASES, default=CASES, help="restart runs large for its table"
    )
    parser.add_argument(
        "--loaders", nargs="+", choices=LOADERS, default=LOADERS, help="Flink runs load and scan"
    )
    for name, default, meaning in [
        ("memory-mb", 500, "lakepipe's --memory-limit"),
        ("keys", 2_000_000, "load and scan: keys"),
        ("changes", 6_000_000, "load: changes, with the inserts"),
        ("runs", 3, "load: runs of each loader"),
        ("large-keys", 20_000_000, "large: keys"),
        ("large-changes", 60_000_000, "large: changes, with the inserts"),
        ("kills", 3, "restart: kills with the index, and again without"),
        ("commits", 1000, "scan: lakepipe's commits"),
        ("flink-commits", 100, "scan: Flink's commits, whose scan grows with their square"),
        ("commit-changes", 2000, "scan: changes in a commit"),
        ("scans", 7, "scan: timed scans of lakepipe's table"),
        ("flink-scans", 3, "scan: timed scans of Flink's table"),
    ]:
        parser.add_argument(f"--{name}", type=int, default=default, metavar="N", help=meaning)
    options = parser.parse_args()
    if options.commits < 2:
        parser.error("--commits must be at least 2")
    options.charted = all(
        vars(options)[name] == parser.get_default(name) for name in ("memory_mb", "keys", "changes", "runs")
    )
    return options


def main() -> int:
    options = parse_options()
    with running_kafka() as kafka, running_reader(kafka.folder) as reader, contextlib.ExitStack() as stack:
        lake = Lake(kafka.folder)
        stack.callback(lake.stop)
        return 0 if verdicts(list(Bench(options, kafka, lake, reader).run())) else 1


if __name__ == "__main__":
    sys.exit(main())

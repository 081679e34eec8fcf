"""Drains backlogs with lakepipe, the floor and the peers. docs/performance.md gives the method."""

import argparse
import contextlib
import functools
import sqlite3  # noqa: F401 (it must load the C++ library before PyArrow does)
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import chart
from loaders import Stage, floor, pipe, pipeline
from measure import MEGABYTE, Checker, Figures, median, verdicts
from peer_loaders import HEAP_MB, PeerFailed, peer
from workloads import AVRO_SCHEMA, Lake, Workload, produce, running_kafka

from harness.registry import Registry

Loader = Callable[[Stage, Workload, Path], Figures]
# A loader, the kind of records, and what part of --records it gets.
CASES: dict[str, tuple[Loader, str, int]] = {
    "floor": (floor, "json", 1),
    "typed": (pipeline, "json", 1),
    "parse_json": (pipe, "json", 1),
    "avro": (pipeline, "avro", 1),
    "tenth": (pipeline, "json", 10),
    "raw": (functools.partial(pipe, raw=True), "json", 10),
    "partitioned": (functools.partial(pipeline, partitioned=True), "json", 1),
    "wide": (pipeline, "wide", 50),
    "bad": (pipeline, "bad", 4),
    **{name: (functools.partial(peer, name=name), "json", 1) for name in ("flink", "spark", "connect")},
}
PEERS = {"flink": "Flink", "connect": "Kafka Connect", "spark": "Spark"}
SMALLER_HEAPS_MB = (512, 384, 256, 192, 128)


def show(name: str, one: Figures) -> None:
    print(
        f"{name:16}{one.per_second:12,.0f}{one.per_cpu_second:15,.0f}{one.peak_bytes / MEGABYTE:9.0f}{one.bytes_per_row:11.1f}",
        flush=True,
    )


def heading(name: str) -> None:
    print(f"\n{name:16}{'records/s':>12}{'records/CPU-s':>15}{'peak MB':>9}{'bytes/row':>11}", flush=True)


def run_once(stage: Stage, loader: Loader, workload: Workload) -> Figures:
    with tempfile.TemporaryDirectory(dir=stage.kafka.folder) as folder:
        return loader(stage, workload, Path(folder))


def find_smallest_heap(stage: Stage, workload: Workload, usual: Figures) -> None:
    heading("Flink's heap")
    smallest = HEAP_MB
    for heap in SMALLER_HEAPS_MB:
        try:
            figures = run_once(stage, functools.partial(peer, name="flink", heap_mb=heap), workload)
        except PeerFailed as failure:
            print(f"{heap} MB failed: {str(failure).splitlines()[-1]}")
            break
        show(f"{heap} MB", figures)
        if figures.per_second < 0.9 * usual.per_second:
            break
        smallest = heap
    print(f"Flink keeps nine tenths of its speed down to a heap of {smallest} MB")


def judge(results: dict[str, Figures]) -> bool:
    typed, targets = results["typed"], []
    if peers := [results[name] for name in PEERS if name in results]:
        targets += [
            (
                "records a CPU-second, against the best peer",
                typed.per_cpu_second / max(one.per_cpu_second for one in peers),
                "at least",
                3.5,
            ),
            (
                "records a second, against the best peer",
                typed.per_second / max(one.per_second for one in peers),
                "at least",
                3,
            ),
            (
                "Parquet bytes, against the smallest peer's",
                typed.bytes_per_row / min(one.bytes_per_row for one in peers),
                "at most",
                1.05,
            ),
        ]
    targets.append(("peak memory in MB", typed.peak_bytes / MEGABYTE, "at most", 300))
    for name, case, field, sense, bound in [
        ("CPU a record, against the floor", "floor", "per_cpu_second", "at most", 1.1),
        ("parse_json's rate, against the typed pipeline's", "parse_json", "per_second", "at least", 0.85),
        ("Avro's rate, against JSON's", "avro", "per_second", "at least", 1),
        ("rate with a tenth of the backlog", "tenth", "per_second", "at most", 1.1),
        ("memory with a tenth of the backlog", "tenth", "peak_bytes", "at least", 0.9),
        ("rate with 1% bad records", "bad", "per_second", "at least", 0.5),
    ]:
        if case in results:
            targets.append((name, vars(results[case])[field] / vars(typed)[field], sense, bound))
    return verdicts(targets)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=20_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--cases", nargs="+", choices=[*CASES, "heap"], default=[*CASES, "heap"], help="typed always runs"
    )
    arguments = parser.parse_args()
    cases = {name: case for name, case in CASES.items() if name == "typed" or name in arguments.cases}
    with running_kafka() as kafka, contextlib.ExitStack() as stack:
        lake, registry = Lake(kafka.folder), Registry()
        stack.callback(lake.stop)
        stack.callback(registry.stop)
        stage = Stage(kafka, lake, registry.url, Checker())
        print("Filling the topics", flush=True)
        workloads = {
            (kind, part): produce(kafka, kind, arguments.records // part)
            for kind, part in {case[1:] for case in cases.values()}
        }
        for workload in workloads.values():
            registry.register(f"{workload.topic}-value", {"schema": AVRO_SCHEMA})
        runs: dict[str, list[Figures]] = {name: [] for name in cases}
        # The cases take turns, so that a slow minute on the machine does not fall on one alone.
        for run in range(arguments.runs):
            heading(f"Run {run + 1} of {arguments.runs}")
            for name, (loader, kind, part) in cases.items():
                runs[name].append(run_once(stage, loader, workloads[kind, part]))
                show(name, runs[name][-1])
        results = {name: median(figures) for name, figures in runs.items()}
        heading("Medians")
        for name, figures in results.items():
            show(name, figures)
        held = judge(results)
        if all(name in results for name in PEERS):
            drawn = {"lakepipe": results["typed"]} | {label: results[name] for name, label in PEERS.items()}
            (Path(__file__).parents[1] / "docs" / "benchmark.svg").write_text(chart.draw(drawn))
        if "heap" in arguments.cases and "flink" in results:
            find_smallest_heap(stage, workloads["json", 1], results["flink"])
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())

"""Drains backlogs with lakepipe, the floor and the peers. docs/performance.md gives the method."""

import argparse
import contextlib
import sqlite3  # noqa: F401 (it must load the C++ library before PyArrow does)
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import chart
from datasets import EVENTS, WIDE_ORDERS
from goals import FAR_MEMORY_LIMIT, judge
from loaders import Stage, floor, pipe, pipeline
from measure import MEGABYTE, Checker, Figures, median
from peer_loaders import HEAP_MB, PeerFailed, peer
from workloads import Lake, Recipe, Workload, produce, register_schemas, running_kafka

from harness.kafka import Kafka
from harness.registry import Registry

Loader = Callable[[Stage, Workload, Path], Figures]
FLAT, NESTED = Recipe(), Recipe(EVENTS, codec="zstd")
# Enough for Flink to commit four to six times.
NESTED_SHARE = 0.45
flink = partial(peer, name="flink")
# A loader, its topic, and what share of --records that gets.
CASES: dict[str, tuple[Loader, Recipe, float]] = {
    "floor": (floor, FLAT, 1),
    "typed": (pipeline, FLAT, 1),
    "flink": (flink, FLAT, 1),
    "spark": (partial(peer, name="spark"), FLAT, 1),
    "connect": (partial(peer, name="connect"), FLAT, 1),
    "parse_json": (pipe, FLAT, 1),
    "avro": (pipeline, Recipe(format="avro"), 1),
    "protobuf": (pipeline, Recipe(format="protobuf"), 1),
    "tls": (partial(pipeline, listener="TLS"), FLAT, 1),
    "tenth": (pipeline, FLAT, 0.1),
    "raw": (partial(pipe, raw=True), FLAT, 0.1),
    "partitioned": (partial(pipeline, partitioned=True), FLAT, 1),
    "flink_partitioned": (partial(flink, partitioned=True), FLAT, 1),
    "wide": (pipeline, Recipe(WIDE_ORDERS, "wide"), 0.02),
    "bad": (pipeline, Recipe(format="bad"), 0.25),
    "far": (
        partial(pipeline, listener="FAR", flags=["--memory-limit", FAR_MEMORY_LIMIT]),
        Recipe(codec="none", partitions=1),
        0.28,
    ),
    "nested": (pipeline, NESTED, NESTED_SHARE),
    "flink_nested": (flink, NESTED, NESTED_SHARE),
    "nested_avro": (pipeline, replace(NESTED, format="avro"), NESTED_SHARE),
    "flink_nested_avro": (flink, replace(NESTED, format="bare_avro"), NESTED_SHARE),
    "nested_protobuf": (pipeline, replace(NESTED, format="protobuf"), NESTED_SHARE),
    "flink_nested_protobuf": (flink, replace(NESTED, format="bare_protobuf"), NESTED_SHARE),
}
CHARTED = {"flat": ("typed", "flink"), "nested": ("nested", "flink_nested")}
SMALLER_HEAPS_MB = (512, 384, 256, 192, 128)


def show(name: str, one: Figures) -> None:
    print(
        f"{name:22}{one.per_second:12,.0f}{one.per_cpu_second:15,.0f}{one.peak_bytes / MEGABYTE:9.0f}{one.bytes_per_row:11.1f}"
        f"{one.wire_bytes_per_second / MEGABYTE:11.1f}",
        flush=True,
    )


def heading(name: str) -> None:
    print(
        f"\n{name:22}{'records/s':>12}{'records/CPU-s':>15}{'peak MB':>9}{'bytes/row':>11}{'wire MB/s':>11}",
        flush=True,
    )


def run_once(stage: Stage, loader: Loader, workload: Workload) -> Figures:
    with tempfile.TemporaryDirectory(dir=stage.kafka.folder) as folder:
        return loader(stage, workload, Path(folder))


def find_smallest_heap(stage: Stage, workload: Workload, usual: Figures) -> None:
    heading("Flink's heap")
    smallest = HEAP_MB
    for heap in SMALLER_HEAPS_MB:
        try:
            figures = run_once(stage, partial(flink, heap_mb=heap), workload)
        except PeerFailed as failure:
            print(f"{heap} MB failed: {str(failure).splitlines()[-1]}")
            break
        show(f"{heap} MB", figures)
        if figures.per_second < 0.9 * usual.per_second:
            break
        smallest = heap
    print(f"Flink keeps nine tenths of its speed down to a heap of {smallest} MB")


def fill(kafka: Kafka, recipe: Recipe, records: int) -> Workload:
    one = produce(kafka, recipe, records)
    print(
        f"{records:12,} {recipe.dataset.name} as {recipe.format}: {one.message_bytes / records:.0f} bytes each, "
        f"{one.wire_bytes / records:.0f} on the wire; the query passes {one.rows / records:.0%}",
        flush=True,
    )
    return one


def update_chart(results: dict[str, Figures]) -> None:
    for case, names in CHARTED.items():
        if all(name in results for name in names):
            chart.update(case, *((results[name].per_cpu_second, results[name].peak_bytes) for name in names))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=20_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--cases", nargs="+", choices=[*CASES, "heap"], default=[*CASES, "heap"], help="heap needs flink"
    )
    arguments = parser.parse_args()
    cases = {name: case for name, case in CASES.items() if name in arguments.cases}
    with running_kafka() as kafka, contextlib.ExitStack() as stack:
        lake, registry = Lake(kafka.folder), Registry()
        stack.callback(lake.stop)
        stack.callback(registry.stop)
        stage = Stage(kafka, lake, registry.url, Checker())
        print("Filling the topics", flush=True)
        workloads = {
            (recipe, share): fill(kafka, recipe, round(arguments.records * share))
            for recipe, share in dict.fromkeys(case[1:] for case in cases.values())
        }
        register_schemas(registry, workloads.values())
        runs: dict[str, list[Figures]] = {name: [] for name in cases}
        # The cases take turns, so that a slow minute on the machine does not fall on one alone.
        for run in range(arguments.runs):
            heading(f"Run {run + 1} of {arguments.runs}")
            for name, (loader, recipe, share) in cases.items():
                runs[name].append(run_once(stage, loader, workloads[recipe, share]))
                show(name, runs[name][-1])
        results = {name: median(figures) for name, figures in runs.items()}
        heading("Medians")
        for name, figures in results.items():
            show(name, figures)
        held = judge(results)
        if all(vars(arguments)[name] == parser.get_default(name) for name in ("records", "runs")):
            update_chart(results)
        if "heap" in arguments.cases and "flink" in results:
            find_smallest_heap(stage, workloads[FLAT, 1], results["flink"])
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())

"""What a run is measured and checked by."""

import os
import re
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

import duckdb
from workloads import Workload

MEGABYTE = 1_000_000
Target = tuple[str, float, str, float]


@dataclass(frozen=True)
class Figures:
    per_second: float
    per_cpu_second: float
    peak_bytes: float
    bytes_per_row: float
    wire_bytes_per_second: float


@dataclass(frozen=True)
class Effort:
    """What some records took."""

    records: float
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_bytes(pid: int) -> int:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024


def median(runs: list[Figures]) -> Figures:
    return Figures(**{name: statistics.median(vars(one)[name] for one in runs) for name in vars(runs[0])})


class Checker:
    """The producer says what the count and the id sum must be. Every loader must also agree on a hash of all cells."""

    def __init__(self) -> None:
        self.hashes: dict[tuple[str, int], int] = {}

    def figures(self, workload: Workload, files: list[str], effort: Effort, raw: bool = False) -> Figures:
        dataset, format = workload.recipe.dataset, workload.recipe.format
        id = "(value ->> 'order_id')::BIGINT" if raw else next(iter(dataset.columns))
        [(rows, id_sum, digest)] = duckdb.execute(
            f"SELECT count(*), sum({id}), sum(hash(*COLUMNS(*))) "
            f"FROM (SELECT {dataset.cells} FROM read_parquet(?, hive_partitioning = false))",
            [files],
        ).fetchall()
        count = workload.records
        expected = (count, count * (count - 1) // 2) if raw else (workload.rows, workload.id_sum)
        if (rows, id_sum) != expected:
            sys.exit(f"wrong output: {rows} rows with an id sum of {id_sum}, not {expected}")
        contents = "raw" if raw else format if format in ("wide", "bad") else dataset.name
        if self.hashes.setdefault((contents, count), digest) != digest:
            sys.exit("wrong output: its cells differ from those of an earlier run")
        written = sum(Path(file).stat().st_size for file in files)
        return Figures(
            effort.records / effort.seconds,
            effort.records / effort.cpu_seconds,
            effort.peak_bytes,
            written / rows,
            workload.wire_bytes / count * effort.records / effort.seconds,
        )


def verdicts(targets: list[Target]) -> bool:
    """Prints each (name, value, "at least" or "at most", bound). True if all hold."""
    held = [value >= bound if sense == "at least" else value <= bound for _, value, sense, bound in targets]
    print()
    for (name, value, sense, bound), holds in zip(targets, held, strict=True):
        print(f"{name:62}{value:8.2f}   {sense:8} {bound:<5} {'ok' if holds else 'MISSED'}", flush=True)
    return all(held)

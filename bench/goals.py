"""What the backlog's cases must reach."""

from measure import MEGABYTE, Figures, Target, verdicts

FAR_MEMORY_LIMIT = "256MB"
# The flag counts in powers of 1024.
FAR_MEMORY_MB = 256 * 2**20 // MEGABYTE
MEASURES = {
    "per_cpu_second": "records a CPU-second",
    "per_second": "records a second",
    "peak_bytes": "peak memory",
    "bytes_per_row": "Parquet bytes",
    "wire_bytes_per_second": "on the wire each second",
}
# A case and its measure, as a multiple of another case's or else in MB.
GOALS = [
    ("typed", "per_cpu_second", "flink", "at least", 5),
    ("typed", "peak_bytes", "", "at most", 200),
    ("typed", "bytes_per_row", "flink", "at most", 1.05),
    ("nested", "per_cpu_second", "flink_nested", "at least", 4),
    ("nested", "peak_bytes", "", "at most", 250),
    ("nested", "bytes_per_row", "flink_nested", "at most", 1.05),
    ("tls", "per_cpu_second", "typed", "at least", 0.85),
    ("avro", "per_cpu_second", "typed", "at least", 1.3),
    ("protobuf", "per_cpu_second", "typed", "at least", 1.3),
    ("nested_avro", "per_cpu_second", "nested", "at least", 1.3),
    ("nested_protobuf", "per_cpu_second", "nested", "at least", 1.3),
    ("partitioned", "per_cpu_second", "typed", "at least", 0.85),
    ("partitioned", "peak_bytes", "", "at most", 300),
    ("far", "wire_bytes_per_second", "", "at least", 100),
    ("far", "peak_bytes", "", "at most", FAR_MEMORY_MB),
    ("floor", "per_cpu_second", "typed", "at most", 1.1),
    ("parse_json", "per_second", "typed", "at least", 0.85),
    ("tenth", "per_second", "typed", "at most", 1.1),
    ("tenth", "peak_bytes", "typed", "at least", 0.9),
    ("bad", "per_second", "typed", "at least", 0.5),
]


def judge(results: dict[str, Figures]) -> bool:
    """Judges the goals whose cases ran."""
    targets: list[Target] = []
    for case, measure, other, sense, bound in GOALS:
        if case in results and (not other or other in results):
            name = f"{case}: {MEASURES[measure]}, {f'against {other}' if other else 'in MB'}"
            unit = vars(results[other])[measure] if other else MEGABYTE
            targets.append((name, vars(results[case])[measure] / unit, sense, bound))
    return verdicts(targets)

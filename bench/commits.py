"""Makes many small commits to one table. docs/maintenance.md gives the method."""

import argparse
import sqlite3  # noqa: F401 (it must load the C++ library before PyArrow does)
import statistics
import sys
from pathlib import Path

from measure import verdicts
from workloads import running_kafka

from harness.kafka import Kafka
from harness.server import Server
from harness.wait import until

WINDOW = 100
STEPS = 10
HEAD = "FROM (SHOW SNAPSHOTS FOR t) WHERE refs = 'main'"


def metadata_bytes(server: Server) -> int:
    def size(path: Path) -> int:
        try:
            return path.stat().st_size
        except FileNotFoundError:
            return 0

    return sum(map(size, server.data.glob("warehouse/public/t-*/metadata/*")))


def measure(kafka: Kafka, server: Server, commits: int) -> bool:
    topic = kafka.create_topic()
    server.execute("CREATE TABLE t (n BIGINT, body STRING)")
    server.execute(
        f"CREATE PIPE p BATCH_SIZE_PER_KAFKA_PARTITION = 1 AS COPY INTO t FROM (SELECT offset, value::string FROM {kafka.read_kafka(topic)})"
    )
    until(lambda: kafka.group_offsets(f"group_{topic}", topic) == [0], "the pipe to start")
    print(f"{'commits':>8}{'live files':>12}{'snapshots':>11}{'metadata MB':>13}")
    sizes = []
    for step in range(1, STEPS + 1):
        kafka.send(topic, ["x"] * (commits // STEPS))
        server.execute("ALTER PIPE p REFRESH")
        sizes.append((server.value(f"SELECT total_data_files {HEAD}"), metadata_bytes(server)))
        print(
            f"{commits // STEPS * step:8}{sizes[-1][0]:12}{len(server.rows('SHOW SNAPSHOTS FOR t')):11}{sizes[-1][1] / 1e6:13.1f}",
            flush=True,
        )
    if server.rows("SELECT count(*), count(DISTINCT n) FROM t") != [[commits // STEPS * STEPS] * 2]:
        sys.exit("wrong output")

    ends = server.column(
        "SELECT unix_micros(end_time) FROM information_schema.job_history WHERE job_type = 'COPY' ORDER BY 1"
    )
    times = [(later - earlier) / 1000 for earlier, later in zip(ends, ends[1:], strict=False)]
    first, last = statistics.mean(times[:WINDOW]), statistics.mean(times[-WINDOW:])
    print(f"\nA commit takes {first:.1f} ms among the first {WINDOW}, and {last:.1f} ms among the last\n")
    half = STEPS // 2
    targets = [
        ("commit time, last against first", last / first, 2),
        ("live files, most", max(files for files, _ in sizes), 200),
        (
            "metadata, second half against first",
            max(size for _, size in sizes[half:]) / max(size for _, size in sizes[:half]),
            1.5,
        ),
    ]
    return verdicts([(name, value, "at most", most) for name, value, most in targets])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, default=20_000)
    commits = parser.parse_args().commits
    with running_kafka() as kafka:
        server = Server(kafka.folder)
        try:
            return 0 if measure(kafka, server, commits) else 1
        finally:
            server.stop()


if __name__ == "__main__":
    sys.exit(main())

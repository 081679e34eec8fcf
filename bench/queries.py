"""Queries and a DELETE on loaded orders, beside DuckDB on the same files. docs/performance.md gives the method."""

import argparse
import sqlite3  # noqa: F401 (it must load the C++ library before PyArrow does)
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import duckdb
from datasets import FILTER, ORDER
from loaders import source_sql
from measure import Target, cpu_seconds, verdicts
from workloads import Recipe, produce, running_kafka

from harness.kafka import Kafka
from harness.server import Server

RUNS = 7
QUICK_ENOUGH_MS = 50
JOINED_ROWS = 2_000_000
JOINED_BATCHES = 20


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def load(server: Server, table: str, partitioning: str = "") -> None:
    server.execute(f"CREATE TABLE {table} ({', '.join(map(' '.join, ORDER.items()))}) {partitioning}")
    server.execute(
        f"CREATE STREAMING PIPELINE fill_{table} WITH (parallelism = 2) AS INSERT INTO {table} SELECT * FROM src WHERE {FILTER}"
    )
    server.execute(f"ALTER STREAMING PIPELINE fill_{table} REFRESH")
    server.execute(f"STOP PIPELINE fill_{table}")
    # So that both engines read the same files throughout.
    server.execute(f"ALTER TABLE {table} SET TBLPROPERTIES ('lakepipe.maintenance.enabled' = 'false')")


def compare(server: Server, name: str, table: str, query: str) -> Target:
    files = [path.removeprefix("file://") for path in server.column(f"SELECT DISTINCT _file FROM {table}")]
    duck = duckdb.connect(config={"threads": 2})
    duck.read_parquet(files, hive_partitioning=False).create_view(table)
    sql = query.format(table)
    if server.rows(sql) != [list(row) for row in duck.execute(sql).fetchall()]:
        sys.exit(f"wrong answer to {sql}")
    runs = [
        (milliseconds(partial(server.rows, sql)), milliseconds(lambda: duck.execute(sql).fetchall()))
        for _ in range(RUNS)
    ]
    ours, theirs = map(statistics.median, zip(*runs, strict=True))
    print(f"{name:20}{len(files):5} files{ours:9.1f} ms; DuckDB{theirs:9.1f} ms", flush=True)
    return f"{name}, ms", ours, "at most", round(max(2 * theirs, QUICK_ENOUGH_MS))


def delete(server: Server, ids: list[int]) -> Target:
    [plan] = server.rows(f"EXPLAIN DELETE FROM loaded WHERE order_id = {ids[0]}")
    print(f"A DELETE of one id keeps {plan[2]} files and skips {plan[3]}")
    before = server.value("SELECT count(*) FROM loaded")
    times = [milliseconds(partial(server.execute, f"DELETE FROM loaded WHERE order_id = {id}")) for id in ids]
    if server.value("SELECT count(*) FROM loaded") != before - len(ids):
        sys.exit("wrong number of rows deleted")
    return "DELETE of one id, slowest, ms", max(times), "at most", 1000


def join(server: Server, kafka: Kafka) -> None:
    topic = kafka.create_topic()
    server.execute(f"CREATE TABLE known AS SELECT order_id, sku FROM loaded LIMIT {JOINED_ROWS}")
    server.execute("CREATE TABLE joined (sku STRING)")
    server.execute(
        f"CREATE PIPE enrich AS COPY INTO joined FROM (SELECT sku FROM {kafka.read_kafka(topic)} "
        "LEFT JOIN known ON order_id = value::string::bigint)"
    )
    ids = server.column("SELECT order_id FROM known LIMIT 100")
    used = []
    for _ in range(JOINED_BATCHES + 1):
        kafka.send(topic, ids)
        server.execute("ALTER PIPE enrich REFRESH")
        used.append(cpu_seconds(server.process.pid))
    if server.value("SELECT count(sku) FROM joined") != len(ids) * len(used):
        sys.exit("wrong output of the join")
    print(
        f"A batch that joins {JOINED_ROWS:,} rows takes {(used[-1] - used[0]) / JOINED_BATCHES:.3f} CPU-seconds"
    )


def measure(kafka: Kafka, server: Server, records: int) -> bool:
    server.execute("ALTER VCLUSTER default SET VCLUSTER_SIZE = 2")
    server.execute(source_sql(kafka, produce(kafka, Recipe(), records).topic, ORDER, "format = 'json'"))
    load(server, "loaded")
    load(server, "by_day", "PARTITIONED BY (days(created_at))")
    ids = server.column(
        f"SELECT min(order_id) FROM loaded GROUP BY order_id DIV {records // RUNS + 1} ORDER BY 1"
    )
    [[middle, day]] = server.rows(
        f"SELECT order_id, date(created_at) FROM loaded WHERE order_id >= {records * 5 // 9} ORDER BY 1 LIMIT 1"
    )
    one_day = f"created_at >= '{day} 00:00:00Z' AND created_at <= '{day} 23:59:59.999999Z'"
    columns = ", ".join(name for name in ORDER if name != "created_at")
    totals = "count(*), sum(quantity), max(amount)"
    targets = [
        compare(server, "one row by id", "loaded", f"SELECT {columns} FROM {{}} WHERE order_id = {middle}"),
        compare(server, "one day", "by_day", f"SELECT {totals} FROM {{}} WHERE {one_day}"),
        compare(
            server, "GROUP BY over all", "loaded", f"SELECT country, {totals} FROM {{}} GROUP BY 1 ORDER BY 1"
        ),
        delete(server, ids),
    ]
    join(server, kafka)
    return verdicts(targets)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=20_000_000)
    records = parser.parse_args().records
    with running_kafka() as kafka:
        server = Server(kafka.folder)
        try:
            return 0 if measure(kafka, server, records) else 1
        finally:
            server.stop()


if __name__ == "__main__":
    sys.exit(main())

"""Checks and scans tables that have deletes, with Spark."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from change_feed import Totals
from pyiceberg.table import Table
from pyspark.sql import DataFrame, SparkSession

# Of every cell. produce_changes.cc works out the same sum.
CHECKSUM = """sum(crc32(concat_ws('|', order_id, customer_id, status, country, sku, quantity,
    bigint(round(amount * 100)), express, session, note, unix_micros(created_at))))"""


@dataclass(frozen=True)
class Version:
    """A table as one commit left it."""

    table: Table
    snapshot_id: int
    data_files: int
    delete_files: int


def head(table: Table) -> Version:
    snapshot = table.refresh().current_snapshot()
    assert snapshot and snapshot.summary
    data, deletes = (int(snapshot.summary[f"total-{kind}-files"] or 0) for kind in ("data", "delete"))
    return Version(table, snapshot.snapshot_id, data, deletes)


class Reader:
    def __init__(self, spark: SparkSession) -> None:
        self.spark = spark

    def rows(self, version: Version) -> DataFrame:
        reader = self.spark.read.format("iceberg").option("versionAsOf", version.snapshot_id)
        return reader.load(version.table.metadata_location)

    def check(self, version: Version, totals: Totals) -> None:
        [(rows, checksum)] = self.rows(version).selectExpr("count(*)", CHECKSUM).collect()
        if (rows, checksum) != (totals.rows, totals.checksum):
            sys.exit(f"wrong output: {rows} rows with a checksum of {checksum}, not {totals}")

    def scan_seconds(self, version: Version) -> float:
        """Plans the scan, and reads every column into a sink that does nothing."""
        start = time.monotonic()
        self.rows(version).write.format("noop").mode("overwrite").save()
        return time.monotonic() - start


@contextlib.contextmanager
def running_reader(folder: Path) -> Iterator[Reader]:
    """Unlike the tests' Spark, this one has the full compiler. With one thread, more files are not more parallel."""
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings: dict[str, bool | float | int | str | None] = {
        "spark.driver.extraClassPath": str(Path(os.environ["LAKEPIPE_TEST_JARS"]) / "spark" / "*"),
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
        "spark.driver.memory": "4g",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.log.level": "ERROR",
        "spark.sql.warehouse.dir": str(folder / "spark"),
        "spark.sql.catalog.default_iceberg": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.default_iceberg.type": "hadoop",
        "spark.sql.catalog.default_iceberg.warehouse": str(folder / "spark"),
        "spark.sql.catalog.default_iceberg.cache-enabled": False,
    }
    with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as spark:
        yield Reader(spark)

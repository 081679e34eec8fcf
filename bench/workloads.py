"""The topics that the benchmark reads, and the tables that it fills."""

import contextlib
import json
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import Table
from pyiceberg.transforms import BucketTransform, DayTransform

from harness.kafka import Kafka
from harness.rest_server import RestServer
from harness.server import BINARIES

PARTITIONS = 8
Columns = dict[str, str]
ORDER: Columns = {
    "order_id": "BIGINT", "customer_id": "BIGINT", "status": "STRING", "country": "STRING", "sku": "STRING",
    "quantity": "INT", "amount": "DOUBLE", "express": "BOOLEAN", "session": "STRING", "note": "STRING",
    "created_at": "TIMESTAMP",
}  # fmt: skip
WIDE_ORDER = ORDER | {f"extra_{n}": ("BIGINT", "DOUBLE", "STRING")[n % 3] for n in range(189)}
TAXED = {"amount_with_tax": "DOUBLE"}
TYPES = {
    "BIGINT": (pa.int64(), "long"),
    "INT": (pa.int32(), "int"),
    "DOUBLE": (pa.float64(), "double"),
    "BOOLEAN": (pa.bool_(), "boolean"),
    "STRING": (pa.string(), "string"),
    "TIMESTAMP": (pa.timestamp("us", "UTC"), {"type": "long", "logicalType": "timestamp-millis"}),
}
AVRO_SCHEMA = json.dumps(
    {
        "type": "record",
        "name": "order",
        "fields": [{"name": name, "type": TYPES[type][1]} for name, type in ORDER.items()],
    }
)


@dataclass(frozen=True)
class Workload:
    kind: str  # json, avro, wide or bad
    topic: str
    records: int
    # What the query must make of them.
    rows: int
    id_sum: int
    bad: int


def producer_command(kafka: Kafka, topic: str, kind: str, records: int) -> list[str]:
    return [str(BINARIES / "bench_produce"), kafka.address, topic, str(PARTITIONS), str(records), kind]


def produce(kafka: Kafka, kind: str, records: int) -> Workload:
    topic = kafka.create_topic(PARTITIONS)
    return Workload(
        kind,
        topic,
        records,
        **json.loads(subprocess.check_output(producer_command(kafka, topic, kind, records))),
    )


@contextlib.contextmanager
def running_kafka() -> Iterator[Kafka]:
    # Beside the build rather than in /tmp, which may be memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=BINARIES.parent) as folder:
        kafka = Kafka(Path(folder))
        try:
            yield kafka
        finally:
            kafka.stop()


class Lake(RestServer):
    """The catalog that every loader commits to."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, [{"warehouse": f"file://{folder}/warehouse"}])
        self.url = self.urls[0]
        self.catalog = RestCatalog("lake", uri=self.url)
        self.catalog.create_namespace("bench")

    def new_table(self, folder: Path, columns: Columns, partitioned: bool = False, key: str = "") -> Table:
        table: Table = self.catalog.create_table(
            f"bench.t_{uuid.uuid4().hex[:8]}",
            pa.schema([pa.field(name, TYPES[type][0], name != key) for name, type in columns.items()]),
            f"file://{folder}/table",
            properties={"write.parquet.compression-codec": "zstd", "write.parquet.compression-level": "1"},
        )
        if partitioned:
            with table.update_spec() as spec:
                spec.add_field("created_at", DayTransform()).add_field("customer_id", BucketTransform(16))
        if key:
            with table.update_schema() as schema:
                schema.set_identifier_fields(key)
            table.transaction().set_properties({"write.upsert.enabled": "true"}).commit_transaction()
        return table


def data_files(table: Table) -> list[str]:
    return [
        task.file.file_path.removeprefix("file:").removeprefix("//")
        for task in table.refresh().scan().plan_files()
    ]

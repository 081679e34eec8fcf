"""The topics that the benchmark reads, and the tables that it fills."""

import contextlib
import json
import subprocess
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from broker import Broker
from datasets import EVENTS, ORDERS, Columns, Dataset, fields
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import Table
from pyiceberg.transforms import BucketTransform, DayTransform
from schemas import arrow_type, avro_type, protobuf_file

from harness.kafka import Kafka
from harness.registry import Registry
from harness.rest_server import RestServer
from harness.server import BINARIES

PARTITIONS = 8


@dataclass(frozen=True)
class Recipe:
    """How to fill a topic."""

    dataset: Dataset = ORDERS
    # As bench_produce names it.
    format: str = "json"
    codec: str = "lz4"
    partitions: int = PARTITIONS


@dataclass(frozen=True)
class Workload:
    recipe: Recipe
    topic: str
    records: int
    message_bytes: int
    # Of the producer's batches, which the broker stores and sends as they are.
    wire_bytes: int
    # What the query must make of them.
    rows: int
    id_sum: int
    bad: int


def producer_command(kafka: Kafka, topic: str, recipe: Recipe, records: int) -> list[str]:
    arguments = [
        kafka.address,
        topic,
        recipe.partitions,
        records,
        recipe.dataset.name,
        recipe.format,
        recipe.codec,
    ]
    return [str(BINARIES / "bench_produce"), *map(str, arguments)]


def produce(kafka: Kafka, recipe: Recipe, records: int) -> Workload:
    topic = kafka.create_topic(recipe.partitions)
    totals = json.loads(subprocess.check_output(producer_command(kafka, topic, recipe, records)))
    stored = sum(file.stat().st_size for file in kafka.folder.glob(f"logs/{topic}-*/*.log"))
    return Workload(recipe, topic, records, wire_bytes=stored, **totals)


def register_schemas(registry: Registry, workloads: Iterable[Workload]) -> None:
    """Gives an empty registry all schemas, in the order of the ids that bench_produce writes."""
    schemas = {}
    for one in (ORDERS, EVENTS):
        schemas[one.name, "avro"] = {"schema": json.dumps(avro_type(one.name, one.columns))}
        schemas[one.name, "protobuf"] = {
            "schema": protobuf_file(one.name.title(), one.columns),
            "schemaType": "PROTOBUF",
        }
    for key, schema in schemas.items():
        registry.register("-".join(key), schema)
    for workload in workloads:
        if (key := (workload.recipe.dataset.name, workload.recipe.format)) in schemas:
            registry.register(f"{workload.topic}-value", schemas[key])


@contextlib.contextmanager
def running_kafka() -> Iterator[Kafka]:
    # Beside the build rather than in /tmp, which may be memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=BINARIES.parent) as folder:
        kafka = Broker(Path(folder))
        try:
            yield kafka
        finally:
            kafka.stop()
            kafka.proxy.stop()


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
            pa.schema([pa.field(name, arrow_type(type), name != key) for name, type, _ in fields(columns)]),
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

"""Flink's statements for a workload."""

import subprocess
from pathlib import Path

from datasets import TEXT_MAP, Columns, Type, fields
from schemas import protobuf_message
from workloads import Workload

# Flink's formats for a registry are not in Maven Central, so it reads the same bytes without the framing.
FORMATS = {
    "json": "'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601'",
    "bare_avro": "'format' = 'avro', 'avro.timestamp_mapping.legacy' = 'false'",
    "bare_protobuf": "'format' = 'protobuf', 'protobuf.message-class-name' = 'bench.Schema$Row'",
}
TIMESTAMPS = {
    "json": "TIMESTAMP_LTZ(6)",
    "bare_avro": "TIMESTAMP_LTZ(3)",
    "bare_protobuf": "ROW<`seconds` BIGINT, nanos INT>",
}


def flink_type(type: Type, format: str, optional: bool) -> str:
    # Flink derives Avro's schema from these types, with a union for whatever may be NULL.
    required = " NOT NULL" if format == "bare_avro" else ""
    if isinstance(type, str):
        spelling = {"TIMESTAMP": TIMESTAMPS[format], TEXT_MAP: f"MAP<STRING, STRING{required}>"}.get(
            type, type
        )
    elif isinstance(type, list):
        spelling = f"ARRAY<{flink_type(type[0], format, False)}>"
    else:
        spelling = f"ROW<{flink_columns(type, format)}>"
    return spelling if optional else spelling + required


def flink_columns(columns: Columns, format: str) -> str:
    return ", ".join(
        f"`{name}` {flink_type(type, format, optional)}" for name, type, optional in fields(columns)
    )


def statements(workload: Workload, brokers: str, table: str) -> list[str]:
    dataset, format = workload.recipe.dataset, workload.recipe.format
    selected = [
        f"TO_TIMESTAMP_LTZ({name}.`seconds` * 1000 + {name}.nanos / 1000000, 3)"
        if (type, format) == ("TIMESTAMP", "bare_protobuf")
        else f"`{name}`"
        for name, type, _ in fields(dataset.columns)
    ]
    return [
        f"CREATE TEMPORARY TABLE src ({flink_columns(dataset.columns, format)}) WITH ('connector' = 'kafka', "
        f"'properties.bootstrap.servers' = '{brokers}', 'topic' = '{workload.topic}', "
        f"'scan.startup.mode' = 'earliest-offset', 'properties.max.poll.records' = '5000', {FORMATS[format]})",
        f"INSERT INTO lake.{table} SELECT {', '.join(selected)}, {dataset.expression} FROM src WHERE {dataset.filter}",
    ]


def generate_message_class(columns: Columns, folder: Path) -> Path:
    """Returns the Java source. It is proto2, of the same bytes, since in proto3 Flink reads an absent number as 0."""
    # Flink cannot have Google's Timestamp, which is proto3, in a proto2 message.
    instant: Columns = {"seconds": "BIGINT", "nanos": "INT"}
    row = {name: instant if type == "TIMESTAMP" else type for name, type in columns.items()}
    (folder / "schema.proto").write_text(
        f'syntax = "proto2";\npackage bench;\n{protobuf_message("Row", row, syntax=2)}\n'
    )
    subprocess.run(["protoc", "--java_out=.", "schema.proto"], cwd=folder, check=True)
    return folder / "bench" / "Schema.java"

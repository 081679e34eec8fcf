"""Spells a dataset's columns for lakepipe, Arrow, Avro and Protobuf."""

import pyarrow as pa
from datasets import TEXT_MAP, Columns, Type, fields

# In Arrow, Avro and Protobuf.
SPELLINGS: dict[str, tuple[pa.DataType, object, str]] = {
    "BIGINT": (pa.int64(), "long", "int64"),
    "INT": (pa.int32(), "int", "int32"),
    "DOUBLE": (pa.float64(), "double", "double"),
    "BOOLEAN": (pa.bool_(), "boolean", "bool"),
    "STRING": (pa.string(), "string", "string"),
    "TIMESTAMP": (
        pa.timestamp("us", "UTC"),
        {"type": "long", "logicalType": "timestamp-millis"},
        "google.protobuf.Timestamp",
    ),
    TEXT_MAP: (pa.map_(pa.string(), pa.string()), {"type": "map", "values": "string"}, "map<string, string>"),
}


def sql_type(type: Type) -> str:
    if isinstance(type, str):
        return type
    if isinstance(type, list):
        return f"ARRAY<{sql_type(type[0])}>"
    return f"STRUCT<{', '.join(f'{name}: {sql_type(one)}' for name, one, _ in fields(type))}>"


def arrow_type(type: Type) -> pa.DataType:
    if isinstance(type, str):
        return SPELLINGS[type][0]
    if isinstance(type, list):
        return pa.list_(arrow_type(type[0]))
    return pa.struct([(name, arrow_type(one)) for name, one, _ in fields(type)])


def avro_type(name: str, type: Type) -> object:
    if isinstance(type, str):
        return SPELLINGS[type][1]
    if isinstance(type, list):
        return {"type": "array", "items": avro_type(name, type[0])}
    members = [
        {"name": field, "type": ["null", avro_type(field, one)] if optional else avro_type(field, one)}
        for field, one, optional in fields(type)
    ]
    return {"type": "record", "name": name, "fields": members}


def protobuf_message(name: str, columns: Columns, syntax: int) -> str:
    lines = []
    for number, (field, type, optional) in enumerate(fields(columns), 1):
        label = "optional" if optional or (syntax == 2 and type != TEXT_MAP) else ""
        if isinstance(type, list):
            label, type = "repeated", type[0]
        if isinstance(type, str):
            spelling = SPELLINGS[type][2]
        else:
            spelling = f"{field.title()}Message"
            lines.append(protobuf_message(spelling, type, syntax))
        lines.append(f"{label} {spelling} {field} = {number};")
    return "\n".join([f"message {name} {{", *lines, "}"])


def protobuf_file(name: str, columns: Columns) -> str:
    return f'syntax = "proto3";\nimport "google/protobuf/timestamp.proto";\n{protobuf_message(name, columns, 3)}\n'

"""Random values of random nested types come out of the table as they went into Kafka."""

import datetime
import decimal
import itertools
import json
import random
from collections.abc import Callable
from typing import NamedTuple

import pytest
from pyarrow import parquet

from harness.readers import iceberg_table

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
LETTERS = 'a Z"\\\n\0\x7fé漢😀\u2028'


class Kind(NamedTuple):
    sql: str
    avro: object
    value: Callable


def scalar(chance):
    def whole(bits):
        return chance.choice([0, -(2**bits), 2**bits - 1, chance.randrange(-(2**bits), 2**bits)])

    scale = chance.randrange(19)
    return chance.choice([
        Kind("BOOLEAN", "boolean", lambda: chance.random() < 0.5),
        Kind("INT", "int", lambda: whole(31)),
        Kind("BIGINT", "long", lambda: whole(63)),
        Kind("DOUBLE", "double", lambda: chance.uniform(-1, 1) * 10.0 ** chance.randrange(-320, 308)),
        Kind("STRING", "string", lambda: "".join(chance.choices(LETTERS, k=chance.randrange(40)))),
        Kind("DATE", {"type": "int", "logicalType": "date"}, lambda: EPOCH.date() + datetime.timedelta(whole(18))),
        Kind("TIMESTAMP", {"type": "long", "logicalType": "timestamp-micros"}, lambda: EPOCH + datetime.timedelta(microseconds=whole(55))),
        Kind(f"DECIMAL(38,{scale})", {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": scale}, lambda: decimal.Decimal(f"{whole(120)}e-{scale}")),
    ])  # fmt: skip


def nullable(chance, kind):
    return Kind(kind.sql, ["null", kind.avro], lambda: None if chance.random() < 0.15 else kind.value())


def random_kind(chance, names, depth=0):
    shape = chance.choice(["scalar", "array", "map", "struct"]) if depth < 3 else "scalar"
    if shape == "scalar":
        return nullable(chance, scalar(chance))
    if shape == "struct":
        fields = {next(names): random_kind(chance, names, depth + 1) for _ in range(chance.randint(1, 3))}
        return nullable(chance, Kind(
            f"STRUCT<{', '.join(f'{name}: {kind.sql}' for name, kind in fields.items())}>",
            {"type": "record", "name": next(names), "fields": [{"name": name, "type": kind.avro} for name, kind in fields.items()]},
            lambda: {name: kind.value() for name, kind in fields.items()},
        ))  # fmt: skip
    inner = random_kind(chance, names, depth + 1)

    def items():
        return [inner.value() for _ in range(chance.randrange(4))]

    if shape == "array":
        return nullable(chance, Kind(f"ARRAY<{inner.sql}>", {"type": "array", "items": inner.avro}, items))
    return nullable(
        chance,
        Kind(
            f"MAP<STRING, {inner.sql}>",
            {"type": "map", "values": inner.avro},
            lambda: dict(zip("aAé", items(), strict=False)),
        ),
    )


@pytest.mark.parametrize("format", ["json", "avro"])
def test_round_trip(server, kafka, registry, source, pipeline, format):
    seed = random.randrange(1 << 32)
    print("seed", seed)
    chance, names = random.Random(seed), (f"f{number}" for number in itertools.count())
    columns = {next(names): random_kind(chance, names) for _ in range(40)}
    records = [{name: kind.value() for name, kind in columns.items()} for _ in range(300)]
    declared = ", ".join(f"{name} {kind.sql}" for name, kind in columns.items())
    topic = source(declared, f"bad_data = 'fail'{f', {registry.option}' * (format == 'avro')}", format=format)
    if format == "avro":
        kafka.send(topic, registry.avro(topic, {name: kind.avro for name, kind in columns.items()}, records))
    else:
        kafka.send(
            topic, [json.dumps(one, default=str, ensure_ascii=chance.random() < 0.5) for one in records]
        )
    pipeline(options="checkpoint_interval = '1 s'")
    server.wait_for_count("t", len(records))
    # Straight from the files, since PyIceberg reads a null list of structs as an empty one.
    paths = [
        task.file.file_path.removeprefix("file://") for task in iceberg_table(server, "t").scan().plan_files()
    ]
    rows = [row for path in paths for row in parquet.read_table(path).to_pylist(maps_as_pydicts="strict")]
    assert len(rows) == len(records) and [record for record in records if record not in rows] == []
    assert server.verify("PIPELINE p DEEP")[0]["status"] == "OK"

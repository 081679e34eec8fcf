"""Changes and keys in each format, as Confluent's serializers and Kafka's compaction leave them."""

import json
import struct
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from harness.script import parse
from harness.wait import until, until_equal


def connect_type(base, name, **more):
    return {"type": base, "connect.version": 1, "connect.name": name, **more}


def record(name, fields, **more):
    fields = [{"name": field, "type": type} for field, type in fields.items()]
    return {"type": "record", "name": name, "namespace": "db.public.parts", "fields": fields, **more}


def serializer(registry, topic, schema, field=MessageField.VALUE):
    serialize = AvroSerializer(registry.client, json.dumps(schema))
    return lambda value: serialize(value, SerializationContext(topic, field))


def envelope(columns):
    """As Confluent's converter writes Debezium's schema."""
    fields = {
        "before": ["null", record("Value", columns)],
        "after": ["null", "Value"],
        "source": record("Source", {"connector": "string", "lsn": ["null", "long"]}),
        "op": "string",
        "ts_ms": ["null", "long"],
    }
    return record("Envelope", fields, **{"connect.name": "db.public.parts.Envelope"})


def change(op, before=None, after=None):
    return {"before": before, "after": after, "source": {"connector": "postgresql", "lsn": 1}, "op": op}


def run_described_script(server, kafka, topic, options=""):
    """Returns what DESCRIBE TOPIC says, and a function that loads the rest and gives the table's rows."""
    found = dict(server.rows(f"DESCRIBE TOPIC {topic} WITH (bootstrap_servers = '{kafka.address}'{options})"))
    for statement, _ in parse(found["create_script"] + "\n"):
        server.execute(statement)
    [[name, sink]] = server.rows("SELECT name, sink FROM (SHOW PIPELINES)")

    def rows():
        server.execute(f"ALTER PIPELINE {name} REFRESH")
        errors = server.column(f"SELECT error FROM (SHOW DEAD LETTERS FOR PIPELINE {name})")
        assert not errors, errors[0]
        return server.rows(f"SELECT * FROM {sink} ORDER BY 1")

    return found, rows


def test_debezium_in_avro(server, kafka, registry):
    topic = kafka.create_topic()
    price = connect_type("bytes", "org.apache.kafka.connect.data.Decimal", logicalType="decimal")
    columns = {
        "id": "int",
        "price": price | {"precision": 10, "scale": 2, "connect.parameters": {"scale": "2"}},
        "made": connect_type("int", "io.debezium.time.Date"),
        "seen": connect_type("long", "io.debezium.time.MicroTimestamp"),
        "sent": connect_type("string", "io.debezium.time.ZonedTimestamp"),
        "note": ["null", "string"],
    }
    key = serializer(registry, topic, record("Key", {"id": "int"}), MessageField.KEY)
    value = serializer(registry, topic, envelope(columns))
    row = {"price": Decimal("12.34"), "made": 20514, "seen": 1772454896789012, "sent": "2026-03-02T10:00:00Z"}
    for id in (1, 2, 3):
        kafka.send(topic, [value(change("r", after=row | {"id": id, "note": "long"}))], key=key({"id": id}))

    found, rows = run_described_script(server, kafka, topic, f", {registry.option}")
    assert (found["format"], found["primary_key"]) == ("debezium_avro", "id")
    cells = ["12.34", "2026-03-02", "2026-03-02 12:34:56.789012", "2026-03-02 10:00:00", "long"]
    assert rows() == [[id, *cells] for id in (1, 2, 3)]

    made_up = {"id": 1, "price": Decimal(0), "made": 0, "seen": 0, "sent": "1970-01-01T00:00:00Z"}
    kafka.send(topic, [value(change("d", before=made_up)), None], key=key({"id": 1}))
    kafka.send(topic, [None], key=key({"id": 2}))
    wider = serializer(registry, topic, envelope(columns | {"added": ["null", "int"]}))
    update = row | {"id": 3, "note": "__debezium_unavailable_value", "added": 7}
    kafka.send(topic, [wider(change("u", after=update))], key=key({"id": 3}))
    assert rows() == [[3, *cells, 7]]

    longer_key = serializer(registry, topic, record("Key", {"id": "long", "made": "int"}), MessageField.KEY)
    kafka.send(topic, [wider(change("c", after=update))], key=longer_key({"id": 3, "made": 1}))
    with pytest.raises(AssertionError, match="is not its row's PRIMARY KEY"):
        rows()


@pytest.mark.parametrize(
    ("key", "columns"),
    [
        (lambda id: f"user-{id}".encode(), "key"),
        (lambda id: json.dumps({"tenant": "a", "id": id}).encode(), "id, tenant"),
        (lambda id: str(id).encode(), "key"),
        (lambda id: struct.pack(">q", id << 24), "key"),
    ],
    ids=["text", "object", "number", "binary"],
)
def test_a_topic_that_kafka_has_compacted(server, kafka, key, columns):
    eager = {"cleanup.policy": "compact", "segment.ms": "50", "min.cleanable.dirty.ratio": "0"}
    topic = kafka.create_topic(config=eager)
    for id in (1, 2, 3):
        kafka.send(topic, [{"id": id, "n": n} for n in range(5)], key=key(id))

    def is_compacted():
        kafka.send(topic, [{"id": 4, "n": 4}], key=key(4))
        return kafka.records(topic)[0].offset() == 4

    until(is_compacted, "Kafka's cleaner")
    found, rows = run_described_script(server, kafka, topic)
    assert sorted(found["primary_key"].split(", ")) == columns.split(", ")
    assert [row[:2] for row in rows()] == [[id, 4] for id in (1, 2, 3, 4)]
    kafka.send(topic, [None], key=key(2))
    kafka.send(topic, [{"id": 3, "n": 9}], key=key(3))
    assert [row[:2] for row in rows()] == [[1, 4], [3, 9], [4, 4]]


def test_keys_in_avro_and_in_binary(server, kafka, registry, source, pipeline):
    topic = kafka.create_topic()
    key = serializer(registry, topic, record("Key", {"id": "long", "shop": "string"}), MessageField.KEY)
    kafka.send(topic, [{"n": 1}], key=key({"id": 7, "shop": "é"}))
    read = kafka.read_kafka(topic, options=f"map('schema.registry.url', '{registry.url}')")
    assert server.rows(f"SELECT key.id, key.shop FROM {read.replace("'raw'", "'avro'", 1)}") == [[7, "é"]]

    # As Java's LongSerializer writes it.
    topic = source("id BIGINT PRIMARY KEY, n INT", "key.format = 'raw_bytes'")
    for id, value in [(-5, {"n": 1}), (2**40, {"n": 2}), (-5, None)]:
        kafka.send(topic, [value], key=struct.pack(">q", id))
    pipeline()
    until_equal(lambda: server.rows("SELECT * FROM t"), [[2**40, 2]])

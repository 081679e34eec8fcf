import datetime as dt
import importlib
import json
import sys
import uuid
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer

from harness.proto_text import protoc
from harness.readers import iceberg_table
from harness.registry import context
from harness.wait import until, until_equal

AT = dt.datetime(2026, 3, 2, 8, 0, 0, 123000, dt.UTC)
MONEY = "syntax = 'proto3'; package shop; message Money { sint64 cents = 1; string currency = 2; }"
ORDER = """syntax = 'proto3'; package shop;
import 'money.proto'; import 'google/protobuf/timestamp.proto'; import 'google/protobuf/wrappers.proto';
message Unused { int32 n = 1; }
message Order {
  enum Status { NEW = 0; PAID = 1; }
  message Node { string name = 1; Node next = 2; }
  message Nothing {}
  int32 id = 1; uint64 big = 2; Status status = 3; repeated sfixed32 codes = 4; map<string, Money> prices = 5;
  google.protobuf.Timestamp at = 6; google.protobuf.Int64Value boxed = 7; optional string note = 8;
  oneof choice { bytes raw = 9; double ratio = 10; Nothing nothing = 13; }
  Node node = 11; repeated Money lines = 12;
}"""


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


def letters(server, count):
    until_equal(lambda: server.pipeline()["records_read"], count)
    return dict(server.rows("SELECT offset, error FROM (SHOW DEAD LETTERS FOR PIPELINE p)"))


@pytest.fixture(scope="module")
def protos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protos")
    (folder / "money.proto").write_text(MONEY)
    (folder / "order.proto").write_text(ORDER)
    protoc(folder, "--python_out=.", "money.proto", "order.proto")
    sys.path.insert(0, str(folder))
    yield importlib.import_module("order_pb2")
    sys.path.remove(str(folder))


def test_every_avro_type(server, kafka, registry, source, pipeline):
    # Name: its Avro type, a value, the column's type, and the value as SELECT gives it.
    fields = {
        "flag": ("boolean", True, "boolean", True),
        "small": ("int", -(2**31), "int", -(2**31)),
        "big": (["null", "int", "long"], 2**62, "bigint", 2**62),
        "ratio": ("float", float("nan"), "float", "NaN"),
        "text": (["string", "null"], "é", "string", "é"),
        "raw": ({"type": "fixed", "name": "two", "size": 2}, b"\0\xff", "binary", "AP8="),
        "color": ({"type": "enum", "name": "color", "symbols": ["RED", "BLUE"]}, "BLUE", "string", "BLUE"),
        "price": (logical("bytes", "decimal", precision=20, scale=2), Decimal("-123456789012345678.90"), "decimal(20,2)", "-123456789012345678.90"),
        "day": (logical("int", "date"), dt.date(1969, 12, 31), "date", "1969-12-31"),
        "at": (logical("long", "timestamp-millis"), AT, "timestamp", "2026-03-02 08:00:00.123000"),
        "exact": (logical("long", "timestamp-micros"), -1, "timestamp", "1969-12-31 23:59:59.999999"),
        "local": (logical("long", "local-timestamp-micros"), AT.replace(tzinfo=None), "timestamp_ntz", "2026-03-02 08:00:00.123000"),
        "id": (logical("string", "uuid"), uuid.UUID(int=1), "string", str(uuid.UUID(int=1))),
        "tags": ({"type": "map", "values": {"type": "array", "items": "two"}}, {"a": [b"hi"], "b": []}, "map<string,array<binary>>", {"a": ["aGk="], "b": []}),
        "either": (["null", "string", "boolean"], True, "struct<member0:string,member1:boolean>", {"member0": None, "member1": True}),
        "tree": ({"type": "record", "name": "tree", "fields": [{"name": "kids", "type": {"type": "array", "items": "tree"}}]},
                 {"kids": [{"kids": []}]}, "struct<kids:array<json>>", {"kids": ['{"kids":[]}']}),
    }  # fmt: skip
    topic = kafka.create_topic()
    kafka.send(
        topic,
        registry.avro(
            topic,
            {name: one[0] for name, one in fields.items()},
            [{name: one[1] for name, one in fields.items()}],
        ),
    )
    source("", registry.option, topic=topic, format="avro")
    pipeline()
    assert letters(server, 1) == {}
    assert [row[:2] for row in server.rows("DESC t")] == [[name, one[2]] for name, one in fields.items()]
    assert server.rows("SELECT * FROM t") == [[one[3] for one in fields.values()]]
    assert iceberg_table(server, "t").scan().to_arrow()["price"].to_pylist() == [fields["price"][1]]


def test_writers_schemas_mix_and_bad_frames_are_dead_letters(server, kafka, registry, source, pipeline):
    topic = source("id BIGINT, name STRING", registry.option, format="avro")
    [first] = registry.avro(topic, {"id": "int", "name": "string"}, [{"id": 1, "name": "a"}])
    [second] = registry.avro(
        topic, {"extra": {"type": "array", "items": "double"}, "ID": "long"}, [{"extra": [1.0], "ID": 2}]
    )
    [wrong] = registry.avro(topic, {"id": "string"}, [{"id": "pear"}])
    kafka.send(
        topic,
        [
            first,
            b"\x07\0\1",
            second,
            b"\0" + (999999).to_bytes(4),
            first[:-1],
            first + b"x",
            wrong,
            None,
            first[:5] + b"\2\2\xff",
            first,
        ],
    )
    pipeline()
    reasons = letters(server, 10)
    assert server.rows("SELECT * FROM t") == [[1, "a"], [2, None], [1, "a"]]
    expected = {
        1: "no schema id",
        3: "999999",
        4: "ends early",
        5: "follow the Avro record",
        6: "field id",
        8: "not UTF-8",
    }
    assert reasons.keys() == expected.keys() and all(
        text in reasons[offset] for offset, text in expected.items()
    ), reasons


def test_references_a_schema_id_in_a_header_and_a_password(server, kafka, registry, source, pipeline):
    topic = kafka.create_topic()
    registry.client.register_schema(
        "geo/point",
        Schema(
            json.dumps(
                {
                    "type": "record",
                    "name": "point",
                    "namespace": "geo",
                    "fields": [{"name": "x", "type": "int"}],
                }
            )
        ),
    )
    outer = Schema(
        json.dumps({"type": "record", "name": "e", "fields": [{"name": "at", "type": "geo.point"}]}),
        references=[SchemaReference("geo.point", "geo/point", 1)],
    )
    headers = []
    value = AvroSerializer(
        registry.client, outer, conf={"schema.id.serializer": header_schema_id_serializer}
    )({"at": {"x": 7}}, context(topic, headers))
    kafka.send(topic, [value], headers=headers)
    registry.answer = lambda request: (
        registry.route(request) if request.headers["Authorization"] == "Basic a2V5OlpxN3RvcA==" else (401, {})
    )
    assert (
        "key and secret"
        in server.refusal(
            f"DESC TOPIC {topic} WITH (bootstrap_servers = '{kafka.address}', {registry.option})"
        ).text
    )
    source(
        "",
        f"{registry.option}, schema_registry.api_key = 'key', schema_registry.api_secret = 'Zq7top'",
        topic=topic,
        format="avro",
    )
    pipeline("SELECT at.x FROM src")
    server.wait_for_count("t WHERE x = 7", 1)
    assert len(value) == 1 and "Zq7top" not in json.dumps(
        [server.rows("SHOW JOBS"), server.rows("SHOW CREATE TABLE src")]
    )


@pytest.mark.parametrize(
    "outage", [(503, {}), (404, b"<html>"), None], ids=["busy", "wrong page", "hangs up"]
)
def test_an_outage_of_the_registry_makes_no_dead_letters(server, kafka, registry, source, pipeline, outage):
    topic = source(options=registry.option, format="avro")
    messages = registry.avro(topic, {"n": "int"}, [{"n": 1}])
    registry.answer = lambda _: outage
    pipeline()
    kafka.send(topic, messages)
    assert "schema registry" in server.wait_for_state("Recovering")["error"]
    registry.answer = registry.route
    assert letters(server, 1) == {} and server.wait_for_state("Running")["rows_written"] == 1


def test_in_a_merged_protobuf_message_the_last_member_or_entry_counts(
    server, kafka, registry, source, pipeline
):
    topic = kafka.create_topic()
    schema = """syntax = 'proto3'; message M { message P { int32 a = 1; int32 b = 2; }
        oneof choice { int32 x = 1; P y = 2; string unused = 4; } map<string, int32> m = 3; }"""
    registry.register(f"{topic}-value", {"schema": schema, "schemaType": "PROTOBUF"})
    x, a, b, unused = "0807", "12020801", "12021002", "220161"
    entries = "1a050a016b1001 1a050a016c1005 1a050a016b1002"
    bodies = [x + a, a + x, a + x + b, a + b, x + unused, entries]
    kafka.send(topic, [bytes.fromhex("00 00000001 00" + body) for body in bodies])
    source(
        "x INT, y STRUCT<a: INT, b: INT>, m MAP<STRING, INT>", registry.option, topic=topic, format="protobuf"
    )
    pipeline()
    server.wait_for_count("t", len(bodies))
    assert server.rows("SELECT x, y.a, y.b, m['k'], size(m) FROM t") == [
        [None, 1, 0, None, 0],
        [7, None, None, None, 0],
        [None, 0, 2, None, 0],
        [None, 1, 2, None, 0],
        [None, None, None, None, 0],
        [None, None, None, 2, 2],
    ]


@pytest.mark.parametrize("as_text", [False, True], ids=["descriptor", "text"])
def test_protobuf(server, kafka, registry, source, pipeline, protos, as_text):
    topic = kafka.create_topic()
    full = protos.Order(
        id=-1,
        big=2**64 - 1,
        status="PAID",
        codes=[1, -2],
        prices={"a": {"cents": -5}},
        at=AT,
        boxed={"value": 0},
        note="",
        ratio=0.5,
    )
    full.node.next.name = "b"
    full.lines.add(currency="EUR")
    serialize = ProtobufSerializer(protos.Order, registry.client, {"use.deprecated.format": False})
    messages = [serialize(order, context(topic)) for order in (full, protos.Order())]
    if as_text:
        for subject, text in {"money.proto": MONEY, f"{topic}-value": ORDER}.items():
            registry.schemas[""][registry.subjects[subject][0] - 1]["schema"] = text
    # A message may come in parts, which are merged.
    kafka.send(
        topic,
        [
            *messages,
            messages[0] + protos.Order(id=3, node={"name": "a"}, codes=[9]).SerializeToString(),
            messages[0][:-1],
        ],
    )
    source("", registry.option, topic=topic, format="protobuf")
    pipeline()
    assert list(letters(server, 4)) == [3]
    names = "id, big, status, codes, prices, at, boxed, note, raw, ratio, node, lines"
    assert sorted(server.column("DESC t")) == sorted(names.split(", "))
    rows = server.rows(f"SELECT {names} FROM t")
    assert rows[:2] == [
        [-1, str(2**64 - 1), "PAID", [1, -2], {"a": {"cents": -5, "currency": ""}}, "2026-03-02 08:00:00.123000", 0, "", None, 0.5,
         {"name": "", "next": '{"name":"b"}'}, [{"cents": 0, "currency": "EUR"}]],
        [0, "0", "NEW", [], {}, None, None, None, None, None, None, []],
    ]  # fmt: skip
    assert (rows[2][0], rows[2][3], rows[2][10]) == (3, [1, -2, 9], {"name": "a", "next": '{"name":"b"}'})


def test_json_schema(server, kafka, registry, source, pipeline):
    topic = kafka.create_topic()
    properties = {
        "n": {"type": "integer"},
        "at": {"type": ["string", "null"], "format": "date-time"},
        "in": {"$ref": "#/definitions/in"},
    }
    schema = {
        "title": "e",
        "type": "object",
        "properties": properties,
        "definitions": {"in": {"type": "array", "items": {"type": "number"}}},
    }
    kafka.send(
        topic, [JSONSerializer(json.dumps(schema), registry.client)({"n": 1, "in": [2]}, context(topic))]
    )
    source("", registry.option, topic=topic)
    source(name="unaware", topic=topic)
    pipeline()
    assert (
        letters(server, 1) == {}
        and server.rows("SELECT * FROM t") == [[1, None, [2.0]]]
        and server.rows("SELECT * FROM unaware") == [[1]]
    )
    assert server.column("SELECT data_type FROM (DESC t)") == ["bigint", "timestamp", "array<double>"]


def test_a_pipe_reads_the_value_as_a_struct(server, kafka, registry):
    topic = kafka.create_topic()
    kafka.send(
        topic, [*registry.avro(topic, {"n": "int", "s": "string"}, [{"n": 1, "s": "a"}]), None, b"junk"]
    )
    read = kafka.read_kafka(
        topic, max_bad=1, options=f"map('schema.registry.url', '{registry.url}')"
    ).replace("'raw', 'raw'", "'raw', 'AVRO'")
    assert server.rows(f"SELECT offset, value FROM {read}") == [[0, {"n": 1, "s": "a"}], [1, None]]
    assert "offset 2" in server.refusal(f"SELECT value FROM {read.replace(', 1, map', ', 0, map')}").text
    server.execute("CREATE TABLE t (n INT, whole STRUCT<n: INT, s: STRING>)")
    server.execute(
        f"CREATE PIPE p RESET_KAFKA_GROUP_OFFSETS = 'earliest' AS COPY INTO t FROM (SELECT value.n, value FROM {read})"
    )
    # The pipe keeps the type that it was created with.
    kafka.send(topic, registry.avro(topic, {"more": "long", "n": "int"}, [{"more": 0, "n": 2}]))
    server.restart(crash=True)
    server.execute("ALTER PIPE p REFRESH")
    assert sorted(server.rows("SELECT * FROM t"), key=str) == [
        [1, {"n": 1, "s": "a"}],
        [2, {"n": 2, "s": None}],
        [None, None],
    ]
    assert until(lambda: server.column("SELECT offset FROM system.dead_letters")) == [2]

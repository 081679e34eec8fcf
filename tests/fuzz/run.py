"""Makes first inputs for each fuzz target, then runs it. What it has found stays in the corpus folder."""

import argparse
import io
import itertools
import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import fastavro

from harness.kafka import Kafka
from harness.registry import Registry
from harness.server import Server

TESTS = Path(__file__).parent.parent
EVENT = {
    "id": 1, "price": 2.5, "name": "é", "ok": True, "at": "2026-01-02T03:04:05Z", "day": "2026-01-02",
    "lines": [{"sku": "a", "tags": ["x"], "n": 7}], "place": {"x": -1, "inner": {"y": "z"}},
}  # fmt: skip
PROTO = """syntax = "proto3";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
message Event {
  enum Kind { A = 0; B = 1; }
  sint64 id = 1; string name = 2; repeated int32 codes = 3; map<string, Event> parts = 4; Kind kind = 5;
  google.protobuf.Timestamp at = 6; google.protobuf.DoubleValue boxed = 7; repeated Event lines = 8;
  oneof choice { bytes raw = 9; fixed64 big = 10; float ratio = 11; }
}"""
PROTO_BODY = bytes.fromhex("00 0803 12026869 1a020102 22070a01611202 0801 2801 32020805 4202 0802 4a01ff")


def sql_inputs(_registry):
    texts = (path.read_text() for path in (TESTS / "sql").glob("*.sql"))
    return b"", [statement.encode() for text in texts for statement in text.split(";\n")]


def json_inputs(_registry):
    sample = json.dumps(EVENT).encode()
    return sample, [sample, b'{"ID":"12","at":1900000000123,"price":"1e3","lines":[null]}']


def avro_inputs(registry):
    def logical(base, name, **more):
        return {"type": base, "logicalType": name, **more}

    node = {"type": "record", "name": "node", "fields": [{"name": "next", "type": ["null", "node"]}]}
    fields = {
        "id": ("long", 1),
        "name": (["null", "string"], "é"),
        "either": (["int", "string", "double"], "x"),
        "at": (logical("long", "timestamp-millis"), 5),
        "day": (logical("int", "date"), 3),
        "price": (logical("bytes", "decimal", precision=9, scale=2), b"\x01"),
        "kind": ({"type": "enum", "name": "kind", "symbols": ["A", "B"]}, "B"),
        "hash": ({"type": "fixed", "name": "hash", "size": 2}, b"ab"),
        "codes": ({"type": "array", "items": ["null", "float"]}, [1.0, None]),
        "parts": ({"type": "map", "values": node}, {"a": {"next": {"next": None}}}),
    }
    types, record = ({name: pair[i] for name, pair in fields.items()} for i in (0, 1))
    [sample] = registry.avro("events", types, [record])
    return sample, [sample[5:]]


def protobuf_inputs(registry):
    id = registry.register("protobuf", {"schema": PROTO, "schemaType": "PROTOBUF"})["id"]
    return b"\0" + id.to_bytes(4) + PROTO_BODY, [PROTO_BODY]


def fetch_all(address):
    """The body of a broker's response to a Fetch, in version 12, of all of the topic t."""
    header = struct.pack(">hhihb", 1, 12, 0, -1, 0)
    limits = struct.pack(">iiiibii", -1, 0, 1, 1 << 20, 1, 0, -1)
    partition = struct.pack(">iiqiqib", 0, -1, 0, -1, -1, 1 << 20, 0)
    request = header + limits + b"\2\2t\2" + partition + b"\0\1\1\0"
    host, port = address.split(":")
    with socket.create_connection((host, port)) as connection, connection.makefile("rb") as answer:
        connection.sendall(struct.pack(">i", len(request)) + request)
        return answer.read(int.from_bytes(answer.read(4)))[5:]


def fetch_inputs(_registry):
    responses = []
    with tempfile.TemporaryDirectory() as folder:
        kafka = Kafka(Path(folder))
        try:
            # The broker compresses as Java's producer does.
            for codec, by_broker in itertools.product(("gzip", "snappy", "lz4", "zstd"), (False, True)):
                kafka.create_topic(name="t", config={"compression.type": codec if by_broker else "producer"})
                producer = kafka.producer(
                    transactional_id="t", compression_type="none" if by_broker else codec
                )
                producer.init_transactions(60)
                for end in (producer.abort_transaction, producer.commit_transaction):
                    producer.begin_transaction()
                    kafka.send("t", ["value " * 9, None], producer=producer, key="k", headers={"h": None})
                    end(60)
                kafka.send("t", ["plain"], producer=kafka.producer(), headers={"a": "b"})
                responses.append(fetch_all(kafka.address))
                kafka.delete_topic("t")
        finally:
            kafka.stop()
    return b"", responses


def uncompressed(path):
    """Changes to compressed bytes would never get past zlib."""
    reader = fastavro.reader(io.BytesIO(path.read_bytes()))
    fastavro.writer(out := io.BytesIO(), json.loads(reader.metadata["avro.schema"]), reader)
    return out.getvalue()


def manifest_inputs(_registry):
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder))
        server.execute("CREATE TABLE t (a INT, b STRING, c DECIMAL(9,2)) PARTITIONED BY (a, b, c)")
        server.execute("INSERT INTO t VALUES (1, 'x', 1.5), (NULL, NULL, NULL)")
        server.stop()
        files = sorted(server.data.glob("warehouse/public/*/metadata/*"))
        metadata = [path for path in files if path.suffix == ".json"][-1]
        return metadata.read_bytes(), [uncompressed(path) for path in files if path.suffix == ".avro"]


INPUTS = {
    "sql": sql_inputs,
    "json": json_inputs,
    "avro": avro_inputs,
    "protobuf": protobuf_inputs,
    "manifest": manifest_inputs,
    "fetch": fetch_inputs,
}


def fuzz(binary, target, seconds, registry):
    corpus = binary.parent.parent / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    sample, inputs = INPUTS[target](registry)
    corpus.with_suffix(".sample").write_bytes(sample)
    for number, data in enumerate(inputs):
        (corpus / f"first-{number}").write_bytes(data)
    variables = {
        "FUZZ_TARGET": target,
        "FUZZ_SAMPLE": str(corpus.with_suffix(".sample")),
        "FUZZ_REGISTRY": registry.url,
    }
    flags = [
        f"-max_total_time={seconds}",
        "-timeout=10",
        "-malloc_limit_mb=512",
        f"-artifact_prefix={corpus}-",
    ]
    result = subprocess.run(
        [binary, *flags, corpus], env=os.environ | variables, capture_output=True, text=True, errors="replace"
    )
    lines = result.stderr.splitlines()
    print(
        f"{target}:",
        *(lines[-80:] if result.returncode else [line for line in lines if "DONE" in line]),
        sep="\n",
        flush=True,
    )
    return result.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--targets", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    arguments = parser.parse_args()
    with Registry() as registry:
        passed = [
            fuzz(arguments.binary.resolve(), target, arguments.seconds, registry)
            for target in arguments.targets
        ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

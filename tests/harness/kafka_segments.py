"""The batches in a broker's files, so that a test need not ask a reader what it should have read."""

import struct
from dataclasses import dataclass

HEADER = struct.Struct(">qiibIhiqqqhii")
CODECS = ("none", "gzip", "snappy", "lz4", "zstd")


@dataclass
class Batch:
    begin: int
    end: int
    epoch: int
    codec: str
    is_marker: bool
    last_timestamp: int
    count: int
    size: int
    opening: bytes  # Of its records, which shows how they are framed.


def _batches_in(path):
    with path.open("rb", buffering=0) as file:
        position = 0
        while len(data := file.read(HEADER.size + 8)) >= HEADER.size:
            begin, size, epoch, _, _, flags, span, _, timestamp, *_, count = HEADER.unpack_from(data)
            codec, is_marker, opening = CODECS[flags & 7], bool(flags & 32), data[HEADER.size :]
            yield Batch(begin, begin + span + 1, epoch, codec, is_marker, timestamp, count, size, opening)
            position = file.seek(position + 12 + size)


def stored_batches(broker_folder, topic, partition=0):
    folder = broker_folder / "logs" / f"{topic}-{partition}"
    while True:
        try:
            return [batch for path in sorted(folder.glob("*.log")) for batch in _batches_in(path)]
        except FileNotFoundError:
            continue  # The cleaner has just replaced a file.

"""Requests that Python's Kafka client lacks, or cannot send to a broker of our choice."""

import contextlib
import io
import socket
import struct
from dataclasses import dataclass

FETCH, METADATA, SASL_HANDSHAKE, SASL_AUTHENTICATE = 1, 3, 17, 36
ELECT_LEADERS, REASSIGN, ALTER_QUOTAS = 43, 45, 49
TIMEOUT_MS = 60_000


def text(value):
    return struct.pack(">h", len(value)) + value.encode()


class Reply(io.BytesIO):
    def number(self, kind):
        return struct.unpack(f">{kind}", self.read(struct.calcsize(f">{kind}")))[0]

    def text(self):
        return self.read(max(self.number("h"), 0)).decode()

    def array(self, read):
        return [read() for _ in range(self.number("i"))]

    def numbers(self):
        return self.array(lambda: self.number("i"))


@dataclass
class Partition:
    leader: int  # -1 while it has none.
    epoch: int
    replicas: list[int]
    in_sync: set[int]


class Connection(contextlib.AbstractContextManager):
    """Raises OSError when the broker is not there, or hangs up."""

    def __init__(self, address, client="harness"):
        host, port = address.split(":")
        self._socket = socket.create_connection((host, port), TIMEOUT_MS / 1000)
        self._client = client

    def __exit__(self, *_):
        self._socket.close()

    def _receive(self, size):
        data = b""
        while len(data) < size:
            if not (part := self._socket.recv(size - len(data))):
                raise ConnectionResetError
            data += part
        return Reply(data)

    def _ask(self, key, version, body):
        request = struct.pack(">hhi", key, version, 0) + text(self._client) + body
        self._socket.sendall(struct.pack(">i", len(request)) + request)
        reply = self._receive(self._receive(4).number("i"))
        reply.seek(4)
        return reply

    def log_in(self, user, password):
        assert self._ask(SASL_HANDSHAKE, 1, text("PLAIN")).number("h") == 0
        proof = f"\0{user}\0{password}".encode()
        assert self._ask(SASL_AUTHENTICATE, 1, struct.pack(">i", len(proof)) + proof).number("h") == 0

    def _metadata(self, topics):
        """Gives the live brokers, and the reply at its list of topics."""
        body = struct.pack(">i", len(topics)) + b"".join(map(text, topics)) + b"\0"
        reply = self._ask(METADATA, 7, body)
        reply.number("i")
        brokers = reply.array(lambda: (reply.number("i"), reply.text(), reply.number("i"), reply.text())[0])
        reply.text(), reply.number("i")
        return set(brokers), reply

    def brokers(self):
        return self._metadata([])[0]

    def partitions(self, topic):
        """As this broker knows them. None at all if it does not know the topic."""
        reply = self._metadata([topic])[1]
        reply.number("i"), reply.number("h"), reply.text(), reply.number("?")

        def partition():
            _, number, leader, epoch = (reply.number(kind) for kind in "hiii")
            replicas, in_sync, _ = (reply.numbers() for _ in range(3))
            return number, Partition(leader, epoch, replicas, set(in_sync))

        return dict(sorted(reply.array(partition)))

    def reassign(self, topic, partition, replicas):
        # Only the flexible form exists: lengths are one more than they are, and a zero ends each struct.
        entry = struct.pack(f">iB{len(replicas)}ix", partition, len(replicas) + 1, *replicas)
        body = struct.pack(">xiBB", TIMEOUT_MS, 2, len(topic) + 1) + topic.encode() + b"\2" + entry + b"\0\0"
        self._ask(REASSIGN, 0, body)

    def elect(self, topic, partition, *, unclean=False):
        """Asks for the first replica as leader, or for any live one. Only the metadata tells if it worked."""
        body = struct.pack(">?i", unclean, 1) + text(topic) + struct.pack(">iii", 1, partition, TIMEOUT_MS)
        self._ask(ELECT_LEADERS, 1, body)

    def set_quota(self, client, bytes_per_second):
        entity = struct.pack(">ii", 1, 1) + text("client-id") + text(client)
        change = struct.pack(">i", 1) + text("consumer_byte_rate") + struct.pack(">dxx", bytes_per_second)
        reply = self._ask(ALTER_QUOTAS, 0, entity + change)
        reply.number("i"), reply.number("i")
        assert reply.number("h") == 0, reply.text()

    def is_throttled(self, topic, offset):
        """Whether this client is refused the one batch at that offset of partition 0."""
        limits = struct.pack(">iiiibi", -1, 0, 0, 1, 0, 1)
        return (
            self._ask(FETCH, 4, limits + text(topic) + struct.pack(">iiqi", 1, 0, offset, 1)).number("i") > 0
        )

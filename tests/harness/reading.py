"""Runs tests/reader/read_topic.cc, which shows all that a Kafka reader gives."""

import base64
import json
import os
import subprocess
import tempfile
import threading
import time
from typing import NamedTuple

from harness.server import BINARIES

# In seconds. Less makes a reader that hangs quicker to debug.
PATIENCE = int(os.environ.get("LAKEPIPE_TEST_PATIENCE", 60))


class Record(NamedTuple):
    partition: int
    offset: int
    timestamp: int
    log_append_time: bool
    epoch: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


class Range(NamedTuple):
    partition: int = 0
    begin: int = 0
    end: int | None = None
    epoch: int = -1  # Of the record before `begin`.

    def holds(self, record):
        is_early = self.end is None or record.offset < self.end
        return record.partition == self.partition and record.offset >= self.begin and is_early


def _decode(text):
    return None if text is None else base64.b64decode(text)


def _by_partition(offsets):
    return {int(partition): offset for partition, offset in offsets.items()}


class Reading:
    """One run, in the background. A hang or a crash becomes its `error`, so that it fails no other's test.

    `mode` is "waiting" for polls that wait, "woken" for those of a flow, "divergence" or "describe".
    """

    def __init__(self, reader, mode, brokers, topic, ranges, settings=None, poll_size=500):
        self.ranges = ranges
        self._reader = reader
        self.records, self.progress, self.divergence = [], {}, None
        self.error, self.message = None, ""
        self._is_over = False
        self._changed = threading.Condition()
        settings = {"lakepipe.reader": reader} | (settings or {})
        request = {
            "mode": mode,
            "brokers": brokers,
            "topic": topic,
            "ranges": [one._asdict() for one in ranges],
            "settings": {key: str(value) for key, value in settings.items()},
            "poll_size": poll_size,
        }
        threading.Thread(target=self._follow, args=self._start(request), daemon=True).start()

    def _start(self, request):
        log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._process = subprocess.Popen(
            [BINARIES / "read_topic", json.dumps(request)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=os.environ | {"no_proxy": "*"},
        )
        return [log]

    def _follow(self, log):
        with log, self._process.stdout as lines:
            for line in lines:
                if line.endswith(b"\n"):
                    self._take(**json.loads(line))
            if (status := self._process.wait()) != 0 and self.error != "hung":
                log.seek(0)
                self.error, self.message = "crashed", f"status {status}: {log.read()}"
        with self._changed:
            self._is_over = True
            self._changed.notify_all()

    def _take(self, record=None, progress=None, divergence=None, error=None, reader=None):
        if record is not None:
            headers = [(name, _decode(value)) for name, value in record["headers"]]
            decoded = {"key": _decode(record["key"]), "value": _decode(record["value"]), "headers": headers}
            self.records.append(Record(**record | decoded))
        elif progress is not None:
            with self._changed:
                self.progress = _by_partition(progress)
                self._changed.notify_all()
        elif divergence is not None:
            self.divergence = _by_partition(divergence)
        elif error is not None:
            self.error, self.message = error["code"], error["message"]
        elif reader.split()[0] != self._reader:
            self.error, self.message = "handed_over", f"to {reader}"

    def _wait(self, condition, what, since):
        left = (since or time.monotonic()) + PATIENCE - time.monotonic()
        with self._changed:
            if not self._changed.wait_for(lambda: self._is_over or condition(), left):
                self.error, self.message = "hung", f"at {self.progress}, waiting for {what}"
                self._process.kill()
                self._changed.wait_for(lambda: self._is_over)
        return self

    def reach(self, offsets, since=None):
        def is_there():
            return all(self.progress.get(partition, -1) >= offset for partition, offset in offsets.items())

        return self._wait(is_there, offsets, since)

    def finish(self, since=None):
        """Waits until it ends by itself."""
        return self._wait(lambda: False, "its end", since).stop()

    def stop(self):
        self._process.stdin.close()
        return self._wait(lambda: False, "the reader to close", None)

    def assert_gave(self, records):
        """Those of `records` that lie in its ranges, each partition in its order, and nothing else."""
        assert self.error is None, f"{self.error}: {self.message}"
        expected = [record for one in sorted(self.ranges) for record in records if one.holds(record)]
        got = sorted(self.records, key=lambda record: record.partition)
        for given, wanted in zip(got, expected, strict=False):
            assert given == wanted, f"got {given!s:.400}\nnot {wanted!s:.400}"
        assert len(got) == len(expected), f"got {len(got)} of {len(expected)} records, up to {self.progress}"
        ends = {one.partition: one.end for one in self.ranges if one.end is not None}
        assert ends.items() <= self.progress.items(), f"it came to {self.progress}, not {ends}"

    def assert_failed(self, code):
        assert self.error == code, f"{self.error}: {self.message}"

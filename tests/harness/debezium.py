"""Debezium's real PostgreSQL connector, in a standalone Kafka Connect on loopback."""

import json
import os
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any

from harness.kafka import Kafka
from harness.ports import reserve_ports
from harness.postgres import Postgres
from harness.server import HTTP
from harness.wait import until

JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"
# Settings for bare rows in place of envelopes. A delete is a row with `__deleted`, and then a tombstone.
FLATTENED = {
    "transforms": "flatten",
    "transforms.flatten.type": "io.debezium.transforms.ExtractNewRecordState",
    "transforms.flatten.delete.tombstone.handling.mode": "rewrite-with-tombstone",
}


class Debezium:
    """One worker, with a connector for each `capture`. Their PostgreSQL needs `wal_level=logical`.

    By default offsets are stored only by `store_offset`, so that after `kill` and `start` a connector
    sends again all that it has sent since.
    """

    def __init__(self, folder: Path, kafka: Kafka, offset_flush_interval_ms: int = 3_600_000) -> None:
        self.folder = folder
        self.url = f"http://127.0.0.1:{reserve_ports(1, self)[0]}"
        self._connectors: dict[str, dict[str, str]] = {}
        self._databases: dict[str, str] = {}
        settings = f"""
            bootstrap.servers={kafka.address}
            listeners={self.url}
            plugin.discovery=service_load
            key.converter={JSON_CONVERTER}
            value.converter={JSON_CONVERTER}
            offset.storage.file.filename=offsets
            offset.flush.interval.ms={offset_flush_interval_ms}
        """.split()
        (folder / "worker.properties").write_text("\n".join(settings))
        self.start()

    def start(self) -> None:
        """Returns when every connector streams."""
        command = [
            "java",
            "-Xmx256m",
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-cp",
            str(Path(os.environ["LAKEPIPE_TEST_JARS"]) / "debezium" / "*"),
            "org.apache.kafka.connect.cli.ConnectStandalone",
            "worker.properties",
        ]
        with (self.folder / "connect.log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        try:
            until(self._answers, "Kafka Connect to start", timeout=120)
            # A standalone worker remembers offsets, but not connectors.
            for prefix in self._connectors:
                self._run(prefix)
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def capture(
        self,
        prefix: str,
        database: str,
        *,
        schemas: bool = True,
        partitions: int = 1,
        settings: dict[str, str] | None = None,
    ) -> None:
        """Sends each table of the database at this URL to the topic `prefix.schema.table`.

        Returns when the snapshot has been read and the connector streams.
        """
        self._databases[prefix] = database
        url = urllib.parse.urlsplit(database)
        self._connectors[prefix] = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": str(url.hostname),
            "database.port": str(url.port),
            "database.user": str(url.username),
            "database.password": str(url.password),
            "database.dbname": url.path.removeprefix("/"),
            "database.sslmode": "disable",
            "plugin.name": "pgoutput",
            "slot.name": prefix,
            "slot.retry.delay.ms": "200",
            "poll.interval.ms": "50",
            "topic.prefix": prefix,
            "topic.creation.default.partitions": str(partitions),
            "topic.creation.default.replication.factor": "1",
            "key.converter": JSON_CONVERTER,
            "key.converter.schemas.enable": json.dumps(schemas),
            "value.converter": JSON_CONVERTER,
            "value.converter.schemas.enable": json.dumps(schemas),
        } | (settings or {})
        self._run(prefix)

    def store_offset(self, prefix: str) -> None:
        """Restarts the connector in order, which stores how far it has come.

        Call it once after a change has been streamed and before a kill. A connector without an offset takes
        a new snapshot, and that tells nobody of the rows deleted meanwhile.
        """
        self._request("POST", f"/connectors/{prefix}/tasks/0/restart")
        until(lambda: self._request("GET", f"/connectors/{prefix}/offsets")["offsets"], "a stored offset")
        until(lambda: self._streams(prefix), f"{prefix} to stream")

    def remove(self, prefix: str) -> None:
        """Returns when the connector has stopped, and Kafka has all that it sent."""
        self._request("DELETE", f"/connectors/{prefix}")
        del self._connectors[prefix], self._databases[prefix]

    def _run(self, prefix: str) -> None:
        self._request("PUT", f"/connectors/{prefix}/config", self._connectors[prefix])
        until(lambda: self._streams(prefix), f"{prefix} to stream")

    def _streams(self, prefix: str) -> bool:
        status = self._request("GET", f"/connectors/{prefix}/status")
        assert all(part["state"] != "FAILED" for part in (status["connector"], *status["tasks"])), status
        senders = (
            "SELECT 1 FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid "
            f"WHERE slot_name = '{prefix}' AND state = 'streaming'"
        )
        return bool(Postgres.query(self._databases[prefix], senders))

    def _answers(self) -> bool:
        assert self.process.poll() is None, (self.folder / "connect.log").read_text()
        try:
            return bool(self._request("GET", "/health")["status"] == "healthy")
        except OSError:
            return False

    def _request(self, method: str, path: str, body: dict[str, str] | None = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            self.url + path, data, {"Content-Type": "application/json"}, method=method
        )
        try:
            with HTTP.open(request, timeout=60) as response:
                return json.loads(response.read() or "null")
        except urllib.error.HTTPError as error:
            error.add_note(error.read().decode())
            raise

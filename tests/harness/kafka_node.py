"""The process of one Apache Kafka node."""

import base64
import os
import signal
import subprocess
import uuid
from pathlib import Path

from harness.wait import until


def new_cluster_id() -> str:
    return base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode().rstrip("=")


def jars() -> Path:
    return Path(os.environ["LAKEPIPE_TEST_JARS"]) / "kafka" / "*"


class KafkaNode:
    def __init__(self, folder: Path, settings: dict[str, object], heap: str = "1g") -> None:
        self.folder = folder
        self.heap = heap
        self._process: subprocess.Popen[bytes] | None = None
        folder.mkdir(exist_ok=True)
        lines = [f"{key}={value}" for key, value in (settings | {"log.dirs": "logs"}).items()]
        (folder / "server.properties").write_text("\n".join(lines))

    def _java(self, *arguments: str) -> list[str]:
        return [
            "java",
            f"-Xmx{self.heap}",
            "-XX:+UseSerialGC",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-cp",
            f"{jars()}:classes",
            *arguments,
        ]

    def add_class(self, source: Path) -> None:
        """Compiles it, for the broker's settings to name."""
        subprocess.run(
            ["javac", "-proc:none", "-cp", str(jars()), "-d", "classes", source], cwd=self.folder, check=True
        )

    def format(self, cluster_id: str, *options: str) -> None:
        command = self._java(
            "kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", "server.properties", *options
        )
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def start(self) -> None:
        """Does not wait until it serves."""
        with (self.folder / "broker.log").open("a") as log:
            self._process = subprocess.Popen(
                self._java("kafka.Kafka", "server.properties"), cwd=self.folder, stdout=log, stderr=log
            )

    def is_alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def assert_alive(self) -> None:
        assert self.is_alive(), (self.folder / "broker.log").read_text()

    def _signal(self, number: int) -> None:
        if self._process is not None:
            self._process.send_signal(number)

    def stop(self) -> None:
        """It hands its partitions over first."""
        self._signal(signal.SIGTERM)
        until(lambda: not self.is_alive(), "Kafka to stop", timeout=120)

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    def freeze(self) -> None:
        """Its sockets stay open and say nothing, as those of a lost machine do."""
        self._signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self._signal(signal.SIGCONT)

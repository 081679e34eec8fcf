import os
import subprocess
from pathlib import Path

from harness.ports import reserve_ports
from harness.server import HTTP
from harness.wait import until


class RestServer:
    """Iceberg's reference REST catalog on loopback: one JVM, with a catalog at each of `urls`."""

    def __init__(self, folder: Path, catalogs: list[dict[str, str]]) -> None:
        ports = reserve_ports(len(catalogs))
        self.urls = [f"http://127.0.0.1:{port}" for port in ports]
        arguments = [
            ",".join([f"{port},uri=jdbc:sqlite:{folder}/{port}.db,clients=1", *map("=".join, one.items())])
            for port, one in zip(ports, catalogs, strict=True)
        ]
        jars = Path(os.environ["LAKEPIPE_TEST_JARS"]) / "catalog" / "*"
        program = Path(__file__).with_name("RestCatalog.java")
        command = [
            "java",
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "-cp",
            str(jars),
            str(program),
            *arguments,
        ]
        self.log = folder / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        until(self._answers, "the REST catalog to start", 90)

    def _answers(self) -> bool:
        assert self.process.poll() is None, self.log.read_text()[-2000:]
        try:
            return bool(HTTP.open(f"{self.urls[-1]}/v1/config", timeout=10).read())
        except OSError:
            return False

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

import json
import os
import re
import signal
import subprocess
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

from harness.ports import reserve_ports
from harness.wait import until, until_equal

BINARIES = Path(os.environ["LAKEPIPE_TEST_BIN"])
LAKEPIPE = BINARIES / "lakepipe"
# A proxy in the environment must not get between a test and loopback.
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))
SANITIZER_REPORT = re.compile(r"Sanitizer:|: runtime error: ")


def lakepipe(*arguments: object, **environment: str) -> subprocess.CompletedProcess[str]:
    command = [str(LAKEPIPE), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, env=os.environ | environment)


class Refused(Exception):
    def __init__(self, status: int, error: dict[str, Any]) -> None:
        super().__init__(f"{status} {json.dumps(error, ensure_ascii=False)}")
        self.status = status
        self.error = error
        self.text = f"{error['message']} {error.get('hint', '')}"


class Server:
    """A `lakepipe serve` process, and one session with it."""

    def __init__(
        self,
        folder: Path,
        *flags: str,
        environment: dict[str, str] | None = None,
        program: list[str] | None = None,
    ) -> None:
        self.program = program or [str(LAKEPIPE)]
        self.environment = environment or {}
        self.data = folder / "data"
        self.log = folder / "server.log"
        self.flags = flags
        self.token = ""
        self.opener = HTTP
        # A restart keeps the port, so that clients can come back.
        self.spark_address = f"127.0.0.1:{reserve_ports(1, self)[0]}"
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            offset = log.tell()
            command = [
                *self.program,
                "serve",
                "--data-dir",
                str(self.data),
                "--http",
                "127.0.0.1:0",
                *([] if "--spark-connect" in self.flags else ["--spark-connect", self.spark_address]),
                *self.flags,
            ]
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, env=os.environ | self.environment
            )

        def announced() -> list[str]:
            assert self.process.poll() is None, self.log.read_text()
            return re.findall(r"listening on (\S+) ", self.log.read_bytes()[offset:].decode())

        self.url = until(announced, "the server to start")[0]
        self.spark_address = "".join(re.findall(r"sc://(\S+)", self.log.read_bytes()[offset:].decode()))

    def stop(self) -> None:
        self.process.send_signal(signal.SIGTERM)
        try:
            assert self.process.wait(60) == 0, self.log.read_text()
        finally:
            self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        # A killed server has no exit code to tell of a sanitizer's finding.
        log = self.log.read_text(errors="replace")
        assert not SANITIZER_REPORT.search(log), log

    def restart(self, *, crash: bool = False) -> None:
        self.kill() if crash else self.stop()
        self.start()

    def request(
        self, method: str, path: str, body: bytes | None, headers: dict[str, str] | None = None
    ) -> Any:
        headers = ({"Authorization": f"Bearer {self.token}"} if self.token else {}) | (headers or {})
        try:
            with self.opener.open(
                urllib.request.Request(self.url + path, body, headers, method=method), timeout=240
            ) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            raise Refused(error.code, json.load(error)["error"]) from None

    def post(self, body: bytes, headers: dict[str, str] | None = None) -> dict[str, Any]:
        return dict(self.request("POST", "/api/v1/sql", body, headers))

    def api(self, method: str, path: str, **body: Any) -> Any:
        return self.request(method, f"/api/v1{path}", json.dumps(body).encode() if body else None)

    def execute(self, sql: str, session: str = "test", operation: str | None = None) -> dict[str, Any]:
        return dict(self.api("POST", "/sql", sql=sql, session_id=session, operation_id=operation))

    def pipeline(self, name: str = "p") -> dict[str, Any]:
        return dict(json.loads(self.value(f"DESCRIBE PIPELINE {name}")))

    def wait_for_state(self, state: str, name: str = "p") -> dict[str, Any]:
        until_equal(lambda: self.pipeline(name)["state"], state)
        return self.pipeline(name)

    def rows(self, sql: str) -> list[list[Any]]:
        return list(self.execute(sql)["rows"])

    def column(self, sql: str) -> list[Any]:
        return [row[0] for row in self.rows(sql)]

    def value(self, sql: str) -> Any:
        [value] = self.column(sql)
        return value

    def refusal(self, sql: str) -> Refused:
        try:
            answer = self.execute(sql)
        except Refused as refused:
            assert 400 <= refused.status < 500, refused
            return refused
        raise AssertionError(f"{sql} was not refused: {answer}")

    def describe(self, pipe: str) -> dict[str, str]:
        return {name: value for name, value in self.rows(f"DESC PIPE EXTENDED {pipe}")}

    def wait_for_count(self, table: str, count: int) -> None:
        until_equal(lambda: self.value(f"SELECT count(*) FROM {table}"), count)

    def wait_for_failure(self, pipe: str) -> str:
        until_equal(lambda: self.describe(pipe)["pipe_status"], "FAILED")
        return self.describe(pipe)["invalid_reason"]

    def verify(self, what: str = "PIPE p") -> list[dict[str, Any]]:
        answer = self.execute(f"VERIFY {what}")
        names = [column["name"] for column in answer["columns"]]
        return [dict(zip(names, row, strict=True)) for row in answer["rows"]]

    def peak_memory(self) -> int:
        return (
            int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[0]) * 1024
        )

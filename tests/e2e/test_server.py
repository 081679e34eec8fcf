import json
import os
import subprocess

import pytest

from harness.ports import reserve_ports
from harness.server import HTTP, LAKEPIPE, Refused
from harness.wait import until


def serve(*flags, **environment):
    return subprocess.run(
        [LAKEPIPE, "serve", *map(str, flags)],
        capture_output=True,
        text=True,
        timeout=60,
        env=os.environ | environment,
    )


def test_result_forms(server):
    answer = server.execute(
        "SELECT 9223372036854775807 i, 0.1F f, double('nan') n, true b, 1.50 d, DATE '2026-03-02' dt, "
        "TIMESTAMP '2026-03-02 08:00:00.5' ts, X'FF' bin, NULL x, array(map(1, named_struct('a', 'é'))) nested"
    )
    assert answer["rows"] == [
        [
            2**63 - 1,
            0.1,
            "NaN",
            True,
            "1.50",
            "2026-03-02",
            "2026-03-02 08:00:00.500000",
            "/w==",
            None,
            [{"1": {"a": "é"}}],
        ]
    ]
    assert answer["columns"][4] == {"name": "d", "type": "decimal(3,2)"}
    for path in ("healthz", "readyz"):
        assert HTTP.open(f"{server.url}/{path}").status == 200


def test_an_error_has_code_hint_and_position(server):
    refusal = server.refusal("SELECT 'é',\n  'é', uper('a')")
    assert refusal.error == {
        "code": "not_found",
        "message": "unknown function uper",
        "hint": "Did you mean upper?",
        "line": 2,
        "column": 8,
    }


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b"SELECT 1", {}, 400, "not JSON"),
        (b"[]", {}, 400, "must be an object"),
        (b"{}", {}, 400, "no field 'sql'"),
        (b'{"sql": 1}', {}, 400, "must be a string"),
        (b'{"sql": "SELECT 1", "sesion_id": "a"}', {}, 400, "Did you mean session_id?"),
        (b'{"sql": "SELECT 1; SELECT 2"}', {}, 400, "more than one statement"),
        (b"[" * 1_000_000, {}, 400, "not JSON"),
        (json.dumps({"sql": "SELECT 1" + " " * 5_000_000}).encode(), {}, 400, "larger than 4 MiB"),
        (b" " * 17_000_000, {}, 413, "larger than 16 MiB"),
        (b'{"sql": "SELECT 1"}', {"Origin": "http://page.example"}, 403, "another origin"),
        (b'{"sql": "SELECT 1"}', {"Host": "page.example"}, 403, "another origin"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests(server, body, headers, status, cause):
    with pytest.raises(Refused) as refused:
        server.post(body, headers)
    assert refused.value.status == status and cause in refused.value.text
    assert server.value("SELECT 1") == 1


def test_sessions_are_separate(server):
    server.execute("SET TIME ZONE '+02:00'", session="east")
    sql = "SELECT timestamp_seconds(0)"
    assert server.execute(sql, session="east")["rows"] == [["1970-01-01 02:00:00"]]
    assert server.execute(sql, session="west")["rows"] == [["1970-01-01 00:00:00"]]


def test_a_result_that_is_too_large_is_refused(server):
    assert (
        "Add a LIMIT"
        in server.refusal("SELECT * FROM explode(sequence(1, 2000)), explode(sequence(1, 1000))").text
    )


def test_a_second_server_is_refused_the_directory_and_the_port(server, tmp_path):
    second = serve("--data-dir", server.data, "--http", "127.0.0.1:0")
    assert second.returncode == 1 and "in use by another lakepipe server" in second.stderr
    third = serve("--data-dir", tmp_path / "other", "--http", server.url.removeprefix("http://"))
    assert third.returncode == 1 and "cannot listen" in third.stderr
    assert server.value("SELECT 1") == 1


def test_bad_flags(tmp_path):
    assert "at least 128MB" in serve("--data-dir", tmp_path, "--memory-limit", "lots").stderr
    assert "--allow-unauthenticated" in serve("--data-dir", tmp_path, LAKEPIPE_HTTP="0.0.0.0:0").stderr
    (tmp_path / "config").write_text("data_dri = x\n")
    assert "Did you mean data-dir?" in serve("--config", tmp_path / "config").stderr


def test_a_flag_wins_over_the_environment_and_that_over_the_file(tmp_path):
    [port] = reserve_ports(1)
    config = tmp_path / "lakepipe.toml"
    config.write_text(
        f'\ufeff# comment\r\ndata_dir = "{tmp_path}/from file"\r\nhttp = 127.0.0.1:0\r\nmemory-limit = 1\r\n'
    )
    environment = os.environ | {"LAKEPIPE_HTTP": f"127.0.0.1:{port}", "LAKEPIPE_MEMORY_LIMIT": "2"}
    with subprocess.Popen(
        [LAKEPIPE, "serve", "--config", config, "--memory-limit", "256MB"],
        env=environment,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        announcement = process.stderr.readline()
        process.terminate()
    assert f"127.0.0.1:{port} " in announcement and process.returncode == 0
    assert (tmp_path / "from file" / "catalog.db").exists()


def test_sigterm_cancels_a_long_statement(server):
    endless = "SELECT sum(a * 1.5D + b + c) FROM " + ", ".join(
        f"(SELECT explode(sequence(1, 100000)) {name})" for name in "abc"
    )
    with subprocess.Popen(
        [LAKEPIPE, "sql", "--url", server.url, "-c", endless], stderr=subprocess.PIPE, text=True
    ) as client:
        until(
            lambda: server.value("SELECT count(*) FROM (SHOW JOBS) WHERE status = 'RUNNING'") == 2,
            "the statement to run",
        )
        server.restart()
        assert "error[cancelled]" in client.stderr.read()
    assert server.column("SELECT job_text FROM (SHOW JOBS) WHERE status = 'CANCELLED'") == [endless]


def test_demo():
    demo = subprocess.run([LAKEPIPE, "demo", "--seconds", "1"], capture_output=True, text=True, timeout=120)
    assert demo.returncode == 0, demo.stderr
    assert (
        "10000 orders produced" in demo.stdout
        and "| country |" in demo.stdout
        and "each exactly once" in demo.stdout
        and "After 1250 changes" in demo.stdout
        and ": the same." in demo.stdout
    )

import json
import os
import subprocess

import pexpect
import pytest

from harness.server import LAKEPIPE


def shell(server, *arguments, **options):
    return subprocess.run(
        [LAKEPIPE, "sql", "--url", server.url, *arguments],
        capture_output=True,
        text=True,
        timeout=60,
        **options,
    )


def test_a_table_is_aligned_and_data_cannot_steer_the_terminal(server):
    assert shell(
        server, "-c", r"SELECT * FROM VALUES (1, '日本'), (NULL, 'a\nb\u001b') AS t(n, text)"
    ).stdout.splitlines() == [
        "+------+-------+",
        "|    n | text  |",
        "+------+-------+",
        "|    1 | 日本  |",
        "| NULL | a     |",
        r"|      | b\x1B |",
        "+------+-------+",
        "2 rows",
    ]


def test_csv_and_json(server):
    sql = "SELECT 'a,\"b\"' AS `x,y`, '' e, NULL n, '=1+1' f, -1.5 d"
    assert shell(server, "--format", "csv", "-c", sql).stdout == '"x,y",e,n,f,d\n"a,""b""","",,\'=1+1,-1.5\n'
    assert json.loads(shell(server, "--format", "json", input=sql).stdout) == server.execute(sql)


def test_a_script_stops_at_its_first_error_and_points_at_it(server):
    result = shell(
        server, input="CREATE TABLE a (n INT);\nSELECT 1; SELECT 'é', m\n  FROM a;\nCREATE TABLE b (n INT)"
    )
    assert result.returncode == 1
    assert result.stderr.splitlines() == [
        "error[not_found]: unknown column m",
        "  line 2: SELECT 1; SELECT 'é', m",
        "                                ^",
        "  hint: The columns are n",
    ]
    assert server.column("SELECT table_name FROM (SHOW TABLES)") == ["a"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_scripts_as_editors_save_them(server, tmp_path, encoding):
    (tmp_path / "s.sql").write_bytes(
        "-- note\r\nSET TIME ZONE 'UTC';;\r\nSELECT\u00a0'Süd' AS v\r\n".encode(encoding)
    )
    assert shell(server, "--format", "csv", "-f", tmp_path / "s.sql").stdout == "v\nSüd\n"


def test_no_server(server):
    server.stop()
    result = shell(server, "-c", "SELECT 1")
    assert result.returncode == 1 and "lakepipe serve" in result.stderr
    server.start()


def test_editing_history_and_interrupts_on_a_terminal(server, tmp_path):
    def open_shell():
        terminal = pexpect.spawn(
            str(LAKEPIPE),
            ["sql", "--url", server.url],
            env=os.environ | {"HOME": str(tmp_path), "TERM": "xterm"},
            encoding="utf-8",
        )
        terminal.expect_exact("lakepipe> ")
        return terminal

    def enter(keys, *expected):
        # The editor reads keys once it has taken the terminal out of line mode.
        assert terminal.waitnoecho()
        terminal.send(keys)
        for text in expected:
            terminal.expect_exact(text)

    terminal = open_shell()
    enter("SELECT 'abandoned\n", "-> ")
    enter("\x03", "lakepipe> ")
    enter(
        "CREATE CONNECTION c SASL_PASSWORD = 'hunter2' OOPS = 1;\n",
        "unknown option",
        "'******' OOPS",
        "lakepipe> ",
    )
    enter("SELECT 'é;' AS v,\n", "-> ")
    enter("40 + 1 AS n;\x1b[D\x1b[D\x1b[D\x1b[D\x1b[D\x1b[D\x7f2\n", "| é; | 42 |", "lakepipe> ")
    enter("\x04")
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0
    assert "hunter2" not in (tmp_path / ".lakepipe_history").read_text()

    terminal = open_shell()
    enter("\x1b[A\n", "| é; | 42 |", "lakepipe> ")
    enter("quit\n")
    terminal.expect(pexpect.EOF)

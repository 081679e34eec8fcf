"""Runs a SQL file whose comments hold its input and its answers. docs/development.md gives the format."""

import json
import re

from harness.server import Refused
from harness.wait import until, until_equal


def parse(text):
    """Yields a directive as (line, None), and a statement as (sql, its expectations)."""
    lines = text.splitlines()
    statement = []
    while lines:
        line = lines.pop(0)
        if line.startswith("-- @"):
            yield line[3:], None
        elif statement or (line.strip() and not line.startswith("--")):
            statement.append(line)
            if line.rstrip().endswith(";"):
                expectations = []
                while lines and (match := re.match(r"-- (=>|~|!) (.*)", lines[0])):
                    expectations.append(match.groups())
                    lines.pop(0)
                yield "\n".join(statement), expectations
                statement = []
    assert not statement, f"no semicolon after {statement}"


def check(server, sql, expectations):
    wanted = {mark: [text for kind, text in expectations if kind == mark] for mark in ("=>", "~", "!")}
    if wanted["!"]:
        refusal = server.refusal(sql)
        assert all(text in refusal.text for text in wanted["!"]), refusal
        return
    # Only what reads may be repeated until a pipe has caught up.
    patience = 20 if re.match(r"\s*(SELECT|WITH|SHOW|DESC)", sql, re.IGNORECASE) else 0

    def canonical(rows):
        return sorted(json.dumps(row, sort_keys=True) for row in rows)

    def mentions_all():
        shown = " ".join(str(value) for row in server.rows(sql) for value in row)
        return all(text in shown for text in wanted["~"])

    if wanted["=>"]:
        until_equal(lambda: canonical(server.rows(sql)), canonical(map(json.loads, wanted["=>"])), patience)
    if wanted["~"]:
        until(mentions_all, str(wanted["~"]), patience)
    if not expectations:
        server.execute(sql)


def run_script(text, server, kafka):
    topic = None
    for sql, expectations in parse(text.replace("${KAFKA}", kafka.address)):
        if sql.startswith("@topic "):
            name, *partitions = sql.split()[1:]
            topic = kafka.create_topic(int(partitions[0]) if partitions else 1, name)
        elif sql.startswith("@send "):
            kafka.send(topic, [sql.removeprefix("@send ")])
        elif sql == "@restart":
            server.restart(crash=True)
        else:
            try:
                check(server, sql, expectations)
            except (AssertionError, Refused) as failure:
                raise AssertionError(f"{sql}\n{failure}") from None

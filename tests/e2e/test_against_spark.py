"""Holds the answers in tests/spark/answers against real Spark. The unit tests hold ours against those answers."""

import json
import os
import re
from pathlib import Path

import pytest
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

from harness.server import Refused

FOLDER = Path(__file__).parents[1] / "spark"
DOCS = Path(__file__).parents[2] / "docs"
TABLES = """WITH t AS (SELECT * FROM VALUES ('a', 1, 1.50, array(1, 2)), ('a', 2, 2.25, array()), ('b', 2, 100.00, NULL),
    ('b', NULL, -3.10, array(NULL, 3)), (NULL, 5, NULL, array(4)) AS v(k, n, d, a)),
    u AS (SELECT * FROM VALUES ('a', 'first'), ('c', 'third') AS v(k, label))"""


def lines_of(name):
    return [line for line in (FOLDER / f"{name}.txt").read_text().splitlines() if not line.startswith("#")]


def session_in(spark, zone):
    session = spark.newSession()
    session.conf.set("spark.sql.session.timeZone", zone)
    session.conf.set("spark.sql.variable.substitute", "false")
    return session


def ask(session, sql):
    """None if Spark refuses it."""
    try:
        return [list(row) for row in session.sql(sql).collect()]
    except (PySparkException, Py4JJavaError):
        return None


def describe(expression):
    # As bytes, so that binary values compare too.
    return (
        f"typeof({expression}), hex({expression})"
        if is_binary(expression)
        else f"typeof({expression}), CAST(({expression}) AS STRING)"
    )


def is_binary(expression):
    return bool(re.match(r"X'|(unhex|unbase64|encode|(try_)?to_binary)\(|(concat|substr)\(X'", expression))


def answers_to(session, line):
    """Spark is slow to ask, so it gets together those of a line that it should accept."""
    written = line.split(" ; ")
    accepted = [text for text in written if not text.startswith("!")]
    together = accepted and ask(session, f"SELECT {', '.join(map(describe, accepted))}")
    known = {text: [together[0][2 * i : 2 * i + 2]] for i, text in enumerate(accepted)} if together else {}
    for text in written:
        expression = text.removeprefix("!")
        rows = known.get(text) or ask(session, f"SELECT {describe(expression)}")
        yield {"of": text, "rows": rows} | ({"is_binary": True} if is_binary(expression) else {})


def answer_to_query(session, query):
    names = [f"c{i}" for i in range(len(session.sql(f"{TABLES} SELECT * FROM ({query})").columns))]
    sql = f" SELECT {', '.join(map(describe, names))} FROM ({query}) AS q({', '.join(names)})"
    rows = ask(session, TABLES + sql)
    assert rows is not None, query
    is_ordered = re.search(r"ORDER BY [^)]*(\)[^)]*)?$", re.sub(r"OVER \(.*\)", "", query))
    return {
        "of": query,
        "sql": sql,
        "in_any_order": not is_ordered,
        "rows": rows if is_ordered else sorted(rows, key=str),
    }


def check_or_record(head, entries):
    path = FOLDER / "answers" / f"{head['file']}.{head['zone'].replace('/', '_')}.jsonl"
    if os.environ.get("LAKEPIPE_TEST_RECORD"):
        path.write_text("".join(json.dumps(one, ensure_ascii=False) + "\n" for one in [head, *entries]))
    assert [json.loads(line) for line in path.read_text().split("\n")[:-1]] == [head, *entries], (
        "Run: make record"
    )


@pytest.mark.parametrize(
    ("name", "zone"),
    [
        ("casts_and_operators", "UTC"),
        ("casts_and_operators", "Europe/Oslo"),
        ("math_and_hashes", "UTC"),
        ("strings", "UTC"),
        ("dates", "UTC"),
        ("dates", "Europe/Oslo"),
        ("collections_and_json", "UTC"),
    ],
)
def test_recorded_expressions(spark, name, zone):
    session = session_in(spark, zone)
    entries = [entry for line in lines_of(name) for entry in answers_to(session, line)]
    check_or_record({"file": name, "zone": zone}, entries)


def test_recorded_queries(spark):
    session = session_in(spark, "UTC")
    entries = [answer_to_query(session, query) for query in lines_of("queries")]
    check_or_record({"file": "queries", "zone": "UTC", "with": TABLES}, entries)


def test_every_function_that_spark_has_too_is_compared(server, spark):
    compared = " ".join(path.read_text() for path in FOLDER.glob("*.txt")).lower()
    shared = set(server.column("SHOW FUNCTIONS")) & {
        row.function for row in spark.sql("SHOW FUNCTIONS").collect()
    }
    assert len(shared) >= 200
    # The last three name things that only one of the two has.
    assert {name for name in shared if not re.search(rf"\b{name}\b", compared)} == {
        "current_catalog",
        "current_database",
        "current_schema",
    }


def test_the_documented_differences_are_true(server, spark):
    section = (DOCS / "differences.md").read_text().partition("## From Spark")[2]
    rows = re.findall(r"^\| `(.+?)` \| (.+?) \| (.+?) \|", section, re.MULTILINE)
    assert len(rows) > 5
    session = session_in(spark, "UTC")

    def ours(sql):
        try:
            return server.rows(sql)
        except Refused as refused:
            assert refused.status < 500 and "cannot be run" not in refused.text, f"{sql}: {refused}"
            return None

    def shown(outcome):
        return "an error" if outcome is None else "NULL" if outcome[0][1] is None else f"`{outcome[0][1]}`"

    questions = {text: f"SELECT {describe(text)}" for text, _, _ in rows}
    assert [(text, shown(ours(sql)), shown(ask(session, sql))) for text, sql in questions.items()] == rows

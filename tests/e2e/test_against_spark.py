"""Runs the lines of tests/spark/ through real Spark and through lakepipe, and compares values and types."""

import math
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
REFUSED = "refused"


def lines_of(name):
    return [line for line in (FOLDER / f"{name}.txt").read_text().splitlines() if not line.startswith("#")]


class Engines:
    def __init__(self, server, spark, zone):
        self.server, self.spark = server, spark.newSession()
        self.spark.conf.set("spark.sql.session.timeZone", zone)
        self.spark.conf.set("spark.sql.variable.substitute", "false")
        server.execute(f"SET TIME ZONE '{zone}'")

    def ours(self, sql):
        try:
            return self.server.rows(sql)
        except Refused as refused:
            assert refused.status < 500 and "cannot be run" not in refused.text, f"{sql}: {refused}"
            return REFUSED

    def theirs(self, sql):
        try:
            return [list(row) for row in self.spark.sql(sql).collect()]
        except (PySparkException, Py4JJavaError):
            return REFUSED

    def evaluate(self, expressions):
        """Pairs of our outcome and Spark's. Spark is slow to ask, so it gets them together when it can."""
        ours = [self.ours(f"SELECT {describe(one)}") for one in expressions]
        accepted = [one for one, outcome in zip(expressions, ours, strict=True) if outcome != REFUSED]
        together = self.theirs(f"SELECT {', '.join(map(describe, accepted))}") if accepted else REFUSED
        known = (
            {}
            if together == REFUSED
            else {one: [together[0][2 * i : 2 * i + 2]] for i, one in enumerate(accepted)}
        )
        return [
            (outcome, known.get(one) or self.theirs(f"SELECT {describe(one)}"))
            for one, outcome in zip(expressions, ours, strict=True)
        ]


def describe(expression):
    # As bytes, so that binary values compare too.
    return (
        f"typeof({expression}), hex({expression})"
        if is_binary(expression)
        else f"typeof({expression}), CAST(({expression}) AS STRING)"
    )


def is_binary(expression):
    return bool(re.match(r"X'|(unhex|unbase64|encode|(try_)?to_binary)\(|(concat|substr)\(X'", expression))


def agree(ours, theirs):
    """Doubles may differ in their last digits, as two math libraries do."""
    if REFUSED in (ours, theirs) or len(ours) != len(theirs):
        return ours == theirs
    for our_row, their_row in zip(ours, theirs, strict=True):
        for kind, value, their_kind, their_value in zip(
            our_row[::2], our_row[1::2], their_row[::2], their_row[1::2], strict=True
        ):
            close = (
                kind == "double"
                and value
                and their_value
                and float(value)
                and math.isclose(float(value), float(their_value), rel_tol=1e-14)
            )
            if kind != their_kind or (value != their_value and not close):
                return False
    return True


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
def test_expressions(server, spark, name, zone):
    engines = Engines(server, spark, zone)
    problems = []
    for line in lines_of(name):
        written = line.split(" ; ")
        for text, (ours, theirs) in zip(
            written, engines.evaluate([one.removeprefix("!") for one in written]), strict=True
        ):
            if not agree(ours, theirs) or text.startswith("!") != (ours == REFUSED):
                problems.append(f"{text}: ours {ours}, Spark's {theirs}")
    assert not problems, "\n".join(problems)


def test_queries(server, spark):
    engines = Engines(server, spark, "UTC")
    problems = []
    for query in lines_of("queries"):
        names = [f"c{i}" for i in range(len(engines.spark.sql(f"{TABLES} SELECT * FROM ({query})").columns))]
        sql = f"{TABLES} SELECT {', '.join(map(describe, names))} FROM ({query}) AS q({', '.join(names)})"
        ours, theirs = engines.ours(sql), engines.theirs(sql)
        assert theirs != REFUSED, query
        if ours != REFUSED and not re.search(r"ORDER BY [^)]*(\)[^)]*)?$", re.sub(r"OVER \(.*\)", "", query)):
            ours, theirs = sorted(ours, key=str), sorted(theirs, key=str)
        if not agree(ours, theirs):
            problems.append(f"{query}: ours {ours}, Spark's {theirs}")
    assert not problems, "\n".join(problems)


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
    engines = Engines(server, spark, "UTC")

    def shown(outcome):
        return "an error" if outcome == REFUSED else "NULL" if outcome[0][1] is None else f"`{outcome[0][1]}`"

    assert [(text, *map(shown, engines.evaluate([text])[0])) for text, _, _ in rows] == rows

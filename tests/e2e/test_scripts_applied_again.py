"""A script that is kept in git can be applied at any time, changed or not."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.cluster import wait_for_spread
from harness.wait import until


def script(kafka, topic, columns="(n BIGINT)", source="", sink=""):
    return [
        f"CREATE OR REPLACE TABLE src {columns} WITH (connector = 'kafka', format = 'json', "
        f"bootstrap_servers = '{kafka.address}', topic = '{topic}', source.offset = 'earliest'{source})",
        f"CREATE OR REPLACE TABLE t WITH (connector = 'iceberg'{sink})",
        "CREATE OR REPLACE STREAMING PIPELINE p WITH (checkpoint_interval = '100 ms', parallelism = 2) "
        "AS INSERT INTO t SELECT * FROM src",
    ]


def apply(server, statements):
    return [warning for sql in statements for warning in server.execute(sql).get("warnings", [])]


@pytest.mark.parametrize("place", ["server", "cluster"])
def test_under_load_each_record_lands_once(request, kafka, place):
    fixture = request.getfixturevalue(place)
    nodes = [fixture] if place == "server" else [fixture.add(), fixture.add()]
    topic = kafka.create_topic(2)
    apply(nodes[0], script(kafka, topic))
    if place == "cluster":
        wait_for_spread(nodes, 2, "pipeline public.p")
    numbers = itertools.count()
    finished = threading.Event()

    def produce():
        while not finished.is_set():
            n = next(numbers)
            kafka.send(topic, [{"n": n}], n % 2)

    with ThreadPoolExecutor() as pool:
        producing = pool.submit(produce)
        try:
            for turn, node in zip(range(4), itertools.cycle(nodes)):
                count = node.value("SELECT count(*) FROM t")
                until(lambda: node.value("SELECT count(*) FROM t") > count, "a commit")  # noqa: B023
                bad_data, size = ("drop", "fail")[turn % 2], 64 + turn
                options = (f", bad_data = '{bad_data}'", f", rolling_policy.file_size = '{size}MB'")
                assert apply(node, script(kafka, topic, "(n BIGINT)", *options)) == []
        finally:
            finished.set()
        producing.result()
    nodes[0].execute("ALTER PIPELINE p REFRESH")
    assert nodes[0].column("SELECT n FROM t ORDER BY n") == list(range(next(numbers)))

    # Every node follows the source alone, too.
    nodes[0].execute(script(kafka, topic, source=", bad_data = 'drop'")[0])
    for partition in range(2):
        kafka.send(topic, ["{"], partition)
    nodes[-1].execute("ALTER PIPELINE p REFRESH")
    assert nodes[0].pipeline()["records_dropped"] == 2


def test_guessed_and_grown_columns_stay(server, kafka):
    kafka.send(topic := kafka.create_topic(), [{"n": 1}])
    statements = script(kafka, topic, "", sink=", schema_evolution = true")
    apply(server, statements)
    server.execute("ALTER PIPELINE p REFRESH")
    kafka.send(topic, [{"a": "x", "n": 2}, {"n": "three"}])
    server.execute("ALTER PIPELINE p REFRESH")
    assert apply(server, statements) == []
    kafka.send(topic, [{"a": "y", "n": 4, "b": True}])
    server.execute("ALTER PIPELINE p REFRESH")
    assert server.rows("SELECT * FROM t ORDER BY n") == [[1, None, None], [2, "x", None], [4, "y", True]]


def test_an_evolving_source_takes_its_new_columns(server, kafka):
    kafka.send(topic := kafka.create_topic(), [{"n": 1, "a": "x"}])
    apply(server, script(kafka, topic, sink=", schema_evolution = true"))
    server.execute("ALTER PIPELINE p REFRESH")
    server.execute(script(kafka, topic, "(n BIGINT, price DECIMAL(6,2))")[0])
    kafka.send(topic, [{"n": 2, "a": "y", "price": 1.5}])
    server.restart(crash=True)
    server.execute("ALTER PIPELINE p REFRESH")
    assert server.rows("SELECT n, a, price FROM t ORDER BY n") == [[1, "x", None], [2, "y", "1.50"]]


def test_another_start_moves_no_pipeline(server, kafka):
    kafka.send(topic := kafka.create_topic(), [{"n": 1}])
    source, sink, pipeline = script(kafka, topic)
    apply(server, [source.replace("earliest", "latest"), sink, pipeline])
    [warning] = apply(server, [source])
    assert "reset_offsets" in warning
    kafka.send(topic, [{"n": 2}])
    server.execute("ALTER PIPELINE p REFRESH")
    assert server.column("SELECT n FROM t") == [2]


def test_show_create_gives_a_pipeline_that_does_the_same(server, kafka, source):
    server.execute("CREATE SCHEMA shop")
    server.execute("USE shop")
    server.execute("SET TIME ZONE 'Asia/Tokyo'")
    server.execute("SET cz.sql.cast.mode = tolerant")
    topic = source("at STRING, n STRING")
    server.execute("CREATE TABLE t (note STRING, n INT, at TIMESTAMP)")
    server.execute(
        "CREATE STREAMING PIPELINE p COMMENT 'a \\\\ b''s' WITH (checkpoint_interval = '1 day', parallelism = 3) "
        "AS INSERT INTO t (at, n) SELECT s.at::timestamp, n::int FROM src s -- the end"
    )
    before, text = server.pipeline(), server.value("SHOW CREATE PIPELINE p")
    server.execute("STOP PIPELINE p")
    server.wait_for_state("Stopped")
    server.execute("DROP PIPELINE p")
    server.execute(text, session="another")
    assert server.value("SHOW CREATE PIPELINE p") == text
    for key in ("comment", "parallelism", "checkpoint_interval_micros", "source", "sink"):
        assert server.pipeline()[key] == before[key]
    kafka.send(topic, [{"at": "2026-03-01 12:00:00", "n": "x"}])
    server.execute("ALTER PIPELINE p REFRESH")
    assert server.rows("SELECT hour(at), n FROM t") == [[12, None]]


def test_a_source_may_move_only_to_another_address_of_its_kafka(server, kafka):
    kafka.send(topic := kafka.create_topic(), [{"n": 1}])
    statements = script(kafka, topic)
    apply(server, statements)
    server.execute("ALTER PIPELINE p REFRESH")
    server.execute(statements[0].replace("127.0.0.1", "localhost"))
    kafka.send(topic, [{"n": 2}])
    server.execute("ALTER PIPELINE p REFRESH")
    assert server.column("SELECT n FROM t ORDER BY n") == [1, 2]
    kafka.delete_topic(topic)
    kafka.create_topic(name=topic)
    assert "another source" in server.refusal(statements[0]).text


def test_a_new_column_that_has_no_place_is_left_out_with_a_warning(server, kafka):
    kafka.send(topic := kafka.create_topic(), [{"n": 1, "a": "x"}])
    apply(server, script(kafka, topic))
    [warning] = apply(server, script(kafka, topic, "(a STRING, n BIGINT)")[:1])
    assert "pipeline public.p leaves out a" in warning
    server.execute(server.value("SHOW CREATE PIPELINE p").replace("CREATE", "CREATE OR REPLACE", 1))
    kafka.send(topic, [{"n": 2, "a": "y"}])
    server.execute("ALTER PIPELINE p REFRESH")
    assert server.rows("SELECT * FROM t ORDER BY n") == [[1], [2]]


def test_deep_does_not_judge_old_rows_by_a_new_time_zone(server, kafka):
    kafka.send(topic := kafka.create_topic(), [{"at": "2026-03-01 12:00:00"}])
    statements = script(kafka, topic, "(at TIMESTAMP)")
    apply(server, statements)
    server.execute("ALTER PIPELINE p REFRESH")
    apply(server, ["SET TIME ZONE 'Asia/Tokyo'", *statements])
    assert server.verify("PIPELINE p DEEP")[0]["status"] == "OK"

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.readers import iceberg_table


@pytest.fixture
def topic(server, kafka):
    name = kafka.create_topic()
    server.execute(f"CREATE STORAGE CONNECTION c TYPE kafka BOOTSTRAP_SERVERS = ['{kafka.address}']")
    server.execute(
        f"CREATE EXTERNAL TABLE e (value BINARY) USING kafka OPTIONS ('topics' = '{name}', 'group_id' = '{name}') CONNECTION c"
    )
    return name


def test_inserts_into_changing_targets_take_each_record_once_across_crashes(server, kafka, topic):
    server.execute("CREATE TABLE STREAM s ON TABLE e WITH PROPERTIES ('table_stream_mode' = 'append_only')")
    for table in "ab":
        server.execute(f"CREATE TABLE {table} (off BIGINT)")
    with ThreadPoolExecutor(3) as pool:
        for _ in range(15):
            kafka.send(topic, range(100))
            inserts = [
                pool.submit(server.execute, f"INSERT INTO {random.choice('ab')} SELECT offset FROM s")
                for _ in range(3)
            ]
            threading.Event().wait(random.uniform(0, 0.3))
            server.kill()
            for insert in inserts:
                insert.exception()
            server.start()
    server.execute("INSERT INTO a SELECT offset FROM s")
    loaded = itertools.chain(
        *(iceberg_table(server, table).scan().to_arrow()["off"].to_pylist() for table in "ab")
    )
    assert sorted(loaded) == list(range(1500))


def test_timestamp_as_of(server, kafka, topic):
    for hour in range(3):
        kafka.send(topic, [hour], timestamp=1_772_409_600_000 + hour * 3_600_000)
    server.execute(
        "CREATE TABLE STREAM s ON TABLE e TIMESTAMP AS OF '2026-03-02 00:30:00' WITH PROPERTIES ('table_stream_mode' = 'append_only')"
    )
    assert server.column("SELECT offset FROM s") == [1, 2]


def test_a_stream_names_what_retention_took(server, kafka, topic):
    server.execute("CREATE TABLE STREAM s ON TABLE e WITH PROPERTIES ('table_stream_mode' = 'append_only')")
    kafka.send(topic, range(5))
    kafka.delete_records(topic, before=3)
    assert "offsets 0-2" in server.refusal("SELECT * FROM s").text
    server.execute(
        "CREATE OR REPLACE TABLE STREAM s ON TABLE e WITH PROPERTIES ('show_initial_rows' = 'true')"
    )
    assert server.column("SELECT offset FROM s") == [3, 4]


def test_dead_letters_wait_in_a_table_while_another_holds_the_position(server, kafka, topic):
    server.execute("CREATE TABLE STREAM s ON TABLE e")
    server.execute("CREATE TABLE a (n INT)")
    server.execute("CREATE TABLE b (n INT)")
    kafka.send(topic, ["five"])
    server.execute("CREATE PIPE p AS INSERT INTO a SELECT value::string FROM s")
    server.execute("ALTER PIPE p REFRESH")
    server.execute("DROP PIPE p")
    server.execute("INSERT INTO b SELECT 0 FROM s")
    server.execute("CREATE PIPE p AS INSERT INTO a SELECT length(value) FROM s")
    assert server.rows("ALTER PIPE p REPLAY DEAD LETTERS") == [[1, 1, 0, None]]

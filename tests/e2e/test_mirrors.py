"""A mirror finds its tables by itself, and each of them goes its own way."""

import json
import uuid

import pytest

from harness.wait import until, until_equal


@pytest.fixture
def prefix():
    return f"db{uuid.uuid4().hex[:8]}"


def create_mirror(server, kafka, prefix, options=""):
    server.execute(
        f"CREATE MIRROR m INTO SCHEMA s WITH (bootstrap_servers = '{kafka.address}', "
        f"topic_pattern = '{prefix}[.](.*)', checkpoint_interval = '200 ms'{options})"
    )


def upsert(kafka, topic, **row):
    change = {"before": None, "after": row, "op": "u", "source": {"lsn": 1}}
    kafka.send(topic, [change], key=json.dumps({"id": row["id"]}))


def states(server):
    return dict(server.rows("SELECT split(table_name, '[.]')[2], state FROM (DESC MIRROR m)"))


def test_new_tables_and_columns_appear_while_another_table_is_in_trouble(server, kafka, prefix):
    create_mirror(server, kafka, prefix)
    sick, sound = (kafka.create_topic(2, f"{prefix}.{name}") for name in ("sick", "sound"))
    until_equal(lambda: states(server), {"sick": "Waiting", "sound": "Waiting"})
    for topic in (sick, sound):
        upsert(kafka, topic, id=1, n=1)
    until_equal(lambda: states(server), {"sick": "Running", "sound": "Running"})
    kafka.send(sick, [{"op": "t", "source": {"lsn": 2}}])
    until_equal(lambda: states(server)["sick"], "Failed")
    assert server.value("SELECT tables_in_trouble FROM (SHOW MIRRORS)") == 1

    server.restart(crash=True)
    upsert(kafka, sound, id=1, n=2, added="x")
    upsert(kafka, kafka.create_topic(1, f"{prefix}.late"), id="a")
    until_equal(lambda: server.rows("SELECT * FROM s.sound"), [[1, 2, "x"]])
    until_equal(lambda: states(server).get("late"), "Running")
    server.wait_for_count("s.late", 1)


def test_the_nodes_of_a_cluster_make_each_table_once(cluster, kafka, prefix):
    first, second = cluster.add(), cluster.add()
    create_mirror(first, kafka, prefix)
    for number in range(3):
        upsert(kafka, kafka.create_topic(1, f"{prefix}.t{number}"), id=number)
    until_equal(lambda: states(second), {f"t{number}": "Running" for number in range(3)})
    for number in range(3):
        second.wait_for_count(f"s.t{number}", 1)
    second.execute("DROP MIRROR m")
    assert first.rows("SHOW PIPELINES") == [] and len(first.rows("SHOW TABLES IN s")) == 3


@pytest.mark.long
@pytest.mark.timeout(900)
def test_two_hundred_quiet_tables_fit_in_the_default_memory(server, kafka, prefix):
    topics = [kafka.create_topic(1, f"{prefix}.t{number}") for number in range(200)]
    for topic in topics:
        upsert(kafka, topic, id=1, n=0)
    create_mirror(server, kafka, prefix)

    def read():
        return server.value("SELECT sum(records_read) FROM (SHOW PIPELINES)")

    until(lambda: read() == 200, "each table's first row", 300)
    for topic in topics:
        upsert(kafka, topic, id=1, n=1)
    until(lambda: read() == 400, "each table's update", 300)
    assert {server.value(f"SELECT n FROM s.t{number}") for number in range(200)} == {1}
    print("peak", server.peak_memory())
    assert server.peak_memory() < 1 << 30

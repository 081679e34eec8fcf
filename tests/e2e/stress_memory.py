"""`make stress`: resident memory stays within 1.25 times --memory-limit. Too slow for every run."""

import base64
import json
import random
import shutil

import pytest
from pyiceberg.manifest import DataFile

from harness.readers import iceberg_table
from harness.wait import until, until_equal

LIMIT = 512 << 20
pytestmark = pytest.mark.timeout(1800)


@pytest.fixture(autouse=True)
def limited(restart_with):
    restart_with("--memory-limit", f"{LIMIT >> 20}MB")


def check_peak(server, flows):
    until_equal(
        lambda: server.value("SELECT count(*) FROM (SHOW PIPES) WHERE offset_lag = 0"), flows, timeout=1500
    )
    peak = server.peak_memory()
    print(f"\npeak {peak >> 20} MiB, {peak / LIMIT:.2f} times the limit")
    assert peak <= 1.25 * LIMIT


def create_pipe(server, kafka, topic, columns, select, name="p", interval=5):
    server.execute(f"CREATE TABLE t_{name} {columns}")
    server.execute(
        f"CREATE PIPE {name} BATCH_INTERVAL_IN_SECONDS = {interval} RESET_KAFKA_GROUP_OFFSETS = 'earliest' AS COPY INTO t_{name} "
        f"FROM (SELECT {select} FROM (SELECT parse_json(value::string) AS j FROM {kafka.read_kafka(topic, f'{topic}_{name}')}))"
    )


def test_200_flows_that_all_get_a_burst(server, kafka):
    topic = kafka.create_topic(2)
    for number in range(200):
        create_pipe(server, kafka, topic, "(id BIGINT, text STRING)", "j['id'], j['text']", f"p{number}")
    for partition in (0, 1):
        kafka.send(topic, ({"id": id, "text": random.randbytes(50).hex()} for id in range(25_000)), partition)
    check_peak(server, 200)
    assert [server.value(f"SELECT count(*) FROM t_p{number}") for number in range(200)] == [50_000] * 200


def test_60000_table_partitions_in_one_batch(server, kafka):
    topic = kafka.create_topic()
    kafka.send(topic, ({"day": day, "shop": shop} for day in range(3000) for shop in range(20)))
    create_pipe(server, kafka, topic, "(day INT, shop INT) PARTITIONED BY (day, shop)", "j['day'], j['shop']")
    check_peak(server, 1)
    assert server.value("SELECT count(*) FROM t_p") == 60_000


def test_messages_of_10_mb(server, kafka):
    topic = kafka.create_topic(4, config={"max.message.bytes": "20000000"})
    producer = kafka.producer(**{"message.max.bytes": 20_000_000})
    message = json.dumps({"text": base64.b64encode(random.randbytes(7_500_000)).decode()})
    for number in range(100):
        kafka.send(topic, [message], number % 4, producer)
    create_pipe(server, kafka, topic, "(text STRING)", "j['text']", interval=3600)
    # Only the batch's size can have caused this commit.
    until(lambda: server.verify()[0]["flow_rows"] > 0, "a commit")
    server.execute("OPTIMIZE t_p")
    server.execute("ALTER PIPE p REFRESH")
    server.execute("OPTIMIZE t_p")
    assert server.value("SELECT sum(length(text)) FROM t_p") == 1_000_000_000
    check_peak(server, 1)
    assert server.verify()[0]["flow_rows"] == 100


def test_300_columns(server, kafka):
    topic = kafka.create_topic()
    names = [f"c{number}" for number in range(300)]
    kafka.send(topic, (dict.fromkeys(names, row) for row in range(5000)))
    create_pipe(
        server,
        kafka,
        topic,
        f"({' BIGINT, '.join(names)} BIGINT)",
        ", ".join(f"j['{name}']" for name in names),
    )
    check_peak(server, 1)
    assert server.value("SELECT count(c299) FROM t_p") == 5000


def test_20000_files_of_one_row_are_compacted_in_steps(server):
    server.execute("CREATE TABLE t (n INT) TBLPROPERTIES ('lakepipe.maintenance.enabled' = 'false')")
    server.execute("INSERT INTO t VALUES (1)")
    table = iceberg_table(server, "t")
    [original] = [task.file for task in table.scan().plan_files()]
    with table.transaction() as change, change.update_snapshot().fast_append() as snapshot:
        for number in range(1, 20_000):
            path = f"{original.file_path}.{number}.parquet"
            shutil.copy(original.file_path.removeprefix("file://"), path.removeprefix("file://"))
            file = DataFile.from_args(
                content=original.content,
                file_path=path,
                file_format=original.file_format,
                partition=original.partition,
                record_count=1,
                file_size_in_bytes=original.file_size_in_bytes,
            )
            file.spec_id = 0
            snapshot.append_data_file(file)
    server.execute("OPTIMIZE t")
    check_peak(server, 0)
    table = iceberg_table(server, "t")
    assert max(int(one.summary["deleted-data-files"] or 0) for one in table.snapshots()) == 2000
    assert len(list(table.scan().plan_files())) <= 10 and server.value("SELECT sum(n) FROM t") == 20_000


def test_1000_idle_pipes_into_one_table(server, kafka):
    topic = kafka.create_topic()
    server.execute("CREATE TABLE t (n INT)")
    for number in range(1000):
        source = kafka.read_kafka(topic, f"{topic}_{number}")
        server.execute(f"CREATE PIPE p{number} AS COPY INTO t FROM (SELECT value::string::int FROM {source})")
    check_peak(server, 1000)
    server.restart()
    until_equal(lambda: server.column("SELECT DISTINCT status FROM (SHOW PIPES)"), ["RUNNING"], timeout=600)
    check_peak(server, 1000)

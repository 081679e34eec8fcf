"""PyIceberg and Spark read what SELECT gives, and can skip files by partition and by bounds."""

import base64
import datetime
import decimal
import math

import pyarrow.parquet
import pytest
from pyiceberg.types import LongType, StringType

from harness.readers import iceberg_table, spark_attached

COLUMNS = """id INT NOT NULL, bo BOOLEAN, ti TINYINT, sm SMALLINT, bi BIGINT, fl FLOAT, db DOUBLE, d9 DECIMAL(9,2),
    d18 DECIMAL(18,4), d38 DECIMAL(38,10), st STRING, vc VARCHAR(5), ch CHAR(3), bn BINARY, dt DATE, ts TIMESTAMP(6),
    nt TIMESTAMP_NTZ, js JSON, ar ARRAY<STRUCT<x:INT, y STRING[]>>, mp MAP<STRING, DECIMAL(5,1)>, su STRUCT<a:BIGINT, b:STRUCT<c:DOUBLE>>"""
ROWS = [
    """1, true, -128, 300, -9223372036854775807, 1.5, -0.25, -1.01, 12345678901234.5678, -1234567890123456789012345678.0123456789,
    'a/b c=d%é 日本語 and then some more text', 'vc', 'c', X'00FF10', '1969-12-31', '1969-12-31 23:59:59.999999', '2026-03-02 08:00:00',
    '{"k": [1, 2]}', array(struct(1, array('p', NULL))), map('m', 1.5, 'n', NULL), struct(1, struct(2.5D))""",
    """2, false, 127, -300, 34, -2.5, 1e300, 14.20, 0, 1, 'iceberg', '', 'abc', X'', '2017-11-16', '2017-11-16T14:31:08-08:00',
    '1900-01-01 00:00:00.5', '"text"', array(), map(), struct(NULL, NULL)""",
    # PyIceberg 0.12 reads a null list of structs as an empty one, whoever wrote it.
    "3" + ", NULL" * 17 + ", array(NULL), NULL, NULL",
]
# Each with a filter that only row 2 passes.
FILTERS = {
    "bo": "= false", "ti": "= 127", "bi": "= 34", "fl": "< 0", "db": "> 1", "d9": "= 14.20", "d18": "= 0.0000", "d38": "= 1.0000000000",
    "st": "= 'iceberg'", "dt": "= '2017-11-16'", "ts": "= '2017-11-16T22:31:08+00:00'", "nt": "= '1900-01-01T00:00:00.500000'",
}  # fmt: skip
PARTITIONINGS = [
    "bo, ti, bi, d9, d38, st, dt, ts, nt",
    "bucket(16, ti), bucket(bi, 16), bucket(16, d9), bucket(16, d38), bucket(16, st), bucket(16, dt), bucket(16, ts), bucket(16, nt)",
    "truncate(10, ti), truncate(bi, 10), truncate(50, d9), truncate(3, st), years(dt), month(ts), day(nt)",
    "months(dt), hours(ts), year(nt)",
    "days(dt), days(ts), hour(nt)",
]


def as_api(value):
    """A Python value in the form that /api/v1/sql gives it."""
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=None).isoformat(" ")
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, decimal.Decimal):
        return f"{value:f}"
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, dict):
        return {key: as_api(item) for key, item in value.items()}
    return [as_api(item) for item in value] if isinstance(value, list) else value


def arrow_rows(table):
    rows = table.to_pylist(maps_as_pydicts="strict")
    return sorted(([as_api(value) for value in row.values()] for row in rows), key=lambda row: row[0])


def fill(server, clauses=""):
    server.execute(f"CREATE TABLE t ({COLUMNS}) {clauses}")
    for row in ROWS:
        server.execute(f"INSERT INTO t VALUES ({row})")
    return server.rows("SELECT * FROM t ORDER BY id")


def assert_both_prune(server, spark, columns):
    table = iceberg_table(server, "t")
    session = spark_attached(spark, server)
    # With the other rows' files gone, a reader that does not skip them fails.
    for path in table.inspect.files()["file_path"].to_pylist():
        if ids_in(table, path) != [2]:
            table.io.delete(path)
    for column in columns:
        condition = f"{column} {FILTERS[column]}"
        assert table.scan(condition, selected_fields=("id",)).to_arrow()["id"].to_pylist() == [2], condition
        assert [row.id for row in session.sql(f"SELECT id FROM t WHERE {condition}").collect()] == [2], (
            condition
        )


def ids_in(table, path):
    with table.io.new_input(path).open() as file:
        return pyarrow.parquet.ParquetFile(file).read(["id"])["id"].to_pylist()


def test_every_type_and_pruning_by_bounds(server, spark):
    rows = fill(server)
    assert rows[0][10:13] == ["a/b c=d%é 日本語 and then some more text", "vc", "c  "]
    assert arrow_rows(iceberg_table(server, "t").scan().to_arrow()) == rows
    assert arrow_rows(spark_attached(spark, server).table("t").toArrow()) == rows
    assert_both_prune(server, spark, FILTERS)


@pytest.mark.parametrize("partitioning", PARTITIONINGS)
def test_pruning_by_partition_alone(server, spark, partitioning):
    rows = fill(
        server, f"PARTITIONED BY ({partitioning}) TBLPROPERTIES ('write.metadata.metrics.default' = 'none')"
    )
    table = iceberg_table(server, "t")
    assert arrow_rows(table.scan().to_arrow()) == rows
    assert arrow_rows(spark_attached(spark, server).table("t").toArrow()) == rows
    assert_both_prune(
        server, spark, [table.schema().find_column_name(field.source_id) for field in table.spec().fields]
    )


def test_a_pipes_rows(server, kafka, spark):
    topic = kafka.create_topic(2)
    for partition in range(2):
        kafka.send(
            topic,
            [
                {"id": n, "at": f"2026-03-{n // 3000 + 1:02}T10:00:00Z", "tag": f"t{n % 7}"}
                for n in range(partition, 12_000, 2)
            ],
            partition,
        )
    server.execute(
        "CREATE TABLE t (id BIGINT, at TIMESTAMP, tag STRING) PARTITIONED BY (days(at)) TBLPROPERTIES ('write.parquet.delta-encoding-enabled' = 'true')"
    )
    server.execute(
        "CREATE PIPE p BATCH_SIZE_PER_KAFKA_PARTITION = 1000 RESET_KAFKA_GROUP_OFFSETS = earliest AS COPY INTO t FROM ("
        f"SELECT j['id'], j['at'], j['tag'] FROM (SELECT parse_json(value::string) j FROM {kafka.read_kafka(topic)}))"
    )
    server.execute("ALTER PIPE p REFRESH")
    table, session = iceberg_table(server, "t"), spark_attached(spark, server)
    for condition, count in (
        ("id >= 0", 12_000),
        ("at >= '2026-03-04T00:00:00+00:00'", 3000),
        ("id < 500", 500),
    ):
        rows = server.rows(f"SELECT * FROM t WHERE {condition} ORDER BY id")
        assert len(rows) == count
        assert (
            arrow_rows(table.scan(condition).to_arrow())
            == arrow_rows(session.table("t").where(condition).toArrow())
            == rows
        )
        assert sum(task.file.record_count for task in table.scan(condition).plan_files()) <= max(count, 2000)


def test_nan_long_text_and_many_row_groups_never_hide_rows(server, spark):
    server.execute(
        "CREATE TABLE t (id INT, d DOUBLE, s STRING) TBLPROPERTIES ('write.parquet.row-group-size-bytes' = '1')"
    )
    server.execute(
        "INSERT INTO t SELECT n, CASE n WHEN 1 THEN double('NaN') WHEN 2 THEN -0.0D WHEN 9000 THEN double('inf') ELSE n END, "
        "if(n = 5000, repeat('z', 10000), concat('a', n)) FROM (SELECT explode(sequence(1, 9000)) AS n)"
    )
    table = iceberg_table(server, "t")
    [file] = table.inspect.files().to_pylist()
    metrics = file["readable_metrics"]["d"]
    assert len(file["split_offsets"]) > 1
    assert (metrics["nan_value_count"], metrics["value_count"], metrics["upper_bound"]) == (1, 9000, math.inf)
    assert math.copysign(1, metrics["lower_bound"]) == -1
    assert table.scan("s > 'y'").to_arrow()["id"].to_pylist() == [5000]
    assert [
        row.id
        for row in spark_attached(spark, server)
        .sql("SELECT id FROM t WHERE s > 'y' OR isnan(d) ORDER BY id")
        .collect()
    ] == [1, 5000]


def test_a_table_that_others_have_changed(server, spark):
    server.execute("CREATE TABLE t (id INT, name STRING, s STRUCT<a:INT>, list ARRAY<INT>)")
    server.execute("INSERT INTO t VALUES (1, 'one', struct(10), array(1))")
    with iceberg_table(server, "t").update_schema() as update:
        update.rename_column("name", "label").update_column("id", LongType()).add_column(
            ("s", "b"), StringType()
        )
    session = spark_attached(spark, server)
    session.sql("INSERT INTO t VALUES (2, 'two', struct(20, 'b'), array(2))")
    server.execute("INSERT INTO t VALUES (3, 'three', NULL, NULL)")
    expected = [
        [1, "one", {"a": 10, "b": None}, [1]],
        [2, "two", {"a": 20, "b": "b"}, [2]],
        [3, "three", None, None],
    ]
    assert (
        server.rows("SELECT id, label, s, list FROM t ORDER BY id")
        == arrow_rows(session.table("t").toArrow())
        == expected
    )


def test_more_partitions_than_open_files(server):
    server.execute("CREATE TABLE t (n INT, text STRING) PARTITIONED BY (bucket(50, n))")
    server.execute(
        "INSERT INTO t SELECT n, repeat(string(n), 60) FROM (SELECT explode(sequence(1, 300000)) AS n)"
    )
    table = iceberg_table(server, "t")
    assert sorted(table.scan(selected_fields=("n",)).to_arrow()["n"].to_pylist()) == list(range(1, 300_001))
    assert table.scan("n = 123456").to_arrow()["text"].to_pylist() == ["123456" * 60]

"""Other engines agree on tables that were reshaped, and on format version 3."""

import datetime
import json
from pathlib import Path

import fastavro
import pytest

from harness.lakehouse import in_sql
from harness.readers import iceberg_table, rows_by_reader, spark_attached, spark_on_rest

RESHAPE = """
    CREATE TABLE {t} (id INT, at TIMESTAMP, price STRING, place STRUCT<town: STRING, old: INT>) PARTITIONED BY (days(at));
    INSERT INTO {t} VALUES (1, '2026-01-01', '1.5', struct('Voss', 1)), (2, '2026-01-01', '2', struct('Ål', 2)), (3, NULL, NULL, NULL);
    ALTER TABLE {t} CREATE TAG first;
    ALTER TABLE {t} RENAME COLUMN place.town TO city;
    ALTER TABLE {t} DROP COLUMN place.old;
    ALTER TABLE {t} ALTER COLUMN id TYPE BIGINT;
    ALTER TABLE {t} ALTER COLUMN price TYPE DOUBLE;
    ALTER TABLE {t} ALTER COLUMN price AFTER place;
    ALTER TABLE {t} REPLACE PARTITION FIELD days(at) WITH truncate(1, place.city);
    ALTER TABLE {t} DROP COLUMN at;
    ALTER TABLE {t} WRITE ORDERED BY price DESC;
    ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '3', 'gone' = 'soon');
    ALTER TABLE {t} UNSET TBLPROPERTIES ('gone');
    INSERT INTO {t} VALUES (4, struct('Vik'), 4);
    DELETE FROM {t} WHERE id = 2;
    ALTER TABLE {t} CREATE TAG last;
    TRUNCATE TABLE {t};
    RESTORE TABLE {t} TO VERSION AS OF 'last';
    ALTER TABLE {t} DROP TAG last;
    ALTER TABLE {t} RENAME TO renamed"""
RESHAPED = [[1, {"city": "Voss"}, 1.5], [3, None, None], [4, {"city": "Vik"}, 4.0]]


def rows_of(frame):
    return [list(row.values()) for row in frame.orderBy("id").toArrow().to_pylist()]


def test_three_readers_follow_every_change(server, spark):
    answers = [server.execute(statement) for statement in RESHAPE.format(t="t").split(";")]
    assert "Run OPTIMIZE" in str(answers)
    assert rows_of(spark_attached(spark, server).table("renamed")) == RESHAPED
    assert len(iceberg_table(server, "renamed").scan().to_arrow()) == len(RESHAPED)
    server.execute("OPTIMIZE renamed")
    assert server.rows("SELECT * FROM renamed ORDER BY id") == RESHAPED
    for reader, rows in rows_by_reader(server, spark, "renamed").items():
        assert rows == RESHAPED, reader
    engine = spark_attached(spark, server)
    engine.sql("UPDATE renamed SET price = 0 WHERE id = 1")
    assert server.value("SELECT sum(price) FROM renamed") == 4


def test_the_same_in_a_rest_catalog(server, spark, rest):
    server.execute(f"CREATE CATALOG lake WITH (uri = '{rest.url}', {in_sql(rest.s3.settings)})")
    schema = f"lake.{rest.new_namespace()}"
    engine = spark_on_rest(spark, rest.url, rest.settings)
    for statement in RESHAPE.format(t=f"{schema}.t").split(";"):
        server.execute(statement)
    table = f"{schema}.renamed"
    assert rows_of(engine.table(table)) == RESHAPED
    assert len(engine.sql(f"SELECT price FROM {table} VERSION AS OF 'first'").collect()) == 3
    properties = dict(engine.sql(f"SHOW TBLPROPERTIES {table}").collect())
    assert (properties["format-version"], properties["sort-order"]) == ("3", "price DESC NULLS LAST")
    assert "gone" not in properties

    server.execute(f"CREATE TABLE {schema}.twin LIKE {table}")
    assert dict(engine.sql(f"SHOW TBLPROPERTIES {schema}.twin").collect())["format-version"] == "3"
    server.execute(
        f"CREATE OR REPLACE TABLE {table} PARTITIONED BY (id) AS SELECT string(id) AS id FROM {table}"
    )
    assert rows_of(engine.table(table)) == [["1"], ["3"], ["4"]]


def test_defaults_are_the_same_for_every_reader(server, spark):
    server.execute("CREATE TABLE t (id INT) TBLPROPERTIES ('format-version' = '3')")
    server.execute("INSERT INTO t VALUES (1)")
    server.execute(
        "ALTER TABLE t ADD COLUMNS (n INT NOT NULL DEFAULT -7, text STRING DEFAULT 'é', amount DECIMAL(5,2) DEFAULT 1.5, "
        "day DATE DEFAULT '2026-03-02', wall TIMESTAMP_NTZ DEFAULT '2026-03-02 08:00:00', ok BOOLEAN DEFAULT true)"
    )
    server.execute("INSERT INTO t (id) VALUES (2)")
    for _ in range(2):
        for reader, rows in rows_by_reader(server, spark).items():
            values = ["-7", "é", "1.50", "2026-03-02", "2026-03-02 08:00:00", "True"]
            assert [list(map(str, row[1:])) for row in rows] == [values] * 2, reader
        server.execute("OPTIMIZE t")


@pytest.mark.parametrize(
    "partitioning", ["", "PARTITIONED BY (clock, bucket(4, code))", "PARTITIONED BY (code)"]
)
def test_time_and_fixed_both_ways(server, partitioning):
    server.execute(f"CREATE TABLE t (clock TIME, code FIXED(3)) {partitioning}")
    server.execute("INSERT INTO t VALUES ('08:15:00.000001', X'00FF10'), ('23:59:59', X'414243')")
    table = iceberg_table(server, "t")
    late = table.scan("clock = '23:59:59'").to_arrow()
    assert late.to_pylist() == [{"clock": datetime.time(23, 59, 59), "code": b"ABC"}]
    table.append(late)
    server.execute("OPTIMIZE t")
    assert server.rows("SELECT clock, hex(code), count(*) FROM t GROUP BY ALL ORDER BY 1") == [
        ["08:15:00.000001", "00FF10", 1],
        ["23:59:59", "414243", 2],
    ]
    assert server.value("DELETE FROM t WHERE code = X'414243' AND clock > '09:00:00'") == 2


def local(location):
    return Path(location.removeprefix("file://"))


def read_avro(location):
    with local(location).open("rb") as file:
        reader = fastavro.reader(file)
        return json.loads(reader.metadata["avro.schema"]), list(reader), reader.metadata


def add_attribute(location, within=None):
    schema, records, header = read_avro(location)
    record = (
        next(field["type"] for field in schema["fields"] if field["name"] == within) if within else schema
    )
    record["fields"].append({"name": "future", "type": ["null", "string"], "default": None, "field-id": 9999})
    for one in records:
        (one[within] if within else one)["future"] = "kept"
    with local(location).open("wb") as file:
        fastavro.writer(
            file, schema, records, metadata={k: v for k, v in header.items() if not k.startswith("avro.")}
        )


def test_unknown_attributes_are_carried_over(server):
    server.execute(
        "CREATE TABLE t (k INT, n INT) PARTITIONED BY (k) TBLPROPERTIES ('lakepipe.maintenance.enabled' = 'false')"
    )
    server.execute("INSERT INTO t VALUES (1, 1), (2, 2)")
    server.execute("INSERT INTO t VALUES (3, 3)")
    server.stop()
    table = iceberg_table(server, "t")
    manifest_list = table.current_snapshot().manifest_list
    for manifest in read_avro(manifest_list)[1]:
        add_attribute(manifest["manifest_path"], "data_file")
    add_attribute(manifest_list)

    def places(metadata):
        [schema] = [one for one in metadata["schemas"] if one["schema-id"] == metadata["current-schema-id"]]
        return [
            metadata,
            schema["fields"][0],
            metadata["snapshots"][0],
            metadata["refs"]["main"],
            metadata["partition-specs"][0],
        ]

    metadata = json.loads(local(table.metadata_location).read_text())
    for place in places(metadata):
        place["future"] = "kept"
    local(table.metadata_location).write_text(json.dumps(metadata))
    server.start()
    server.execute("ALTER TABLE t RENAME COLUMN n TO m")
    server.execute("DELETE FROM t WHERE k = 1")

    table.refresh()
    assert [
        place.get("future") for place in places(json.loads(local(table.metadata_location).read_text()))
    ] == ["kept"] * 5
    manifests = read_avro(table.current_snapshot().manifest_list)[1]
    assert {manifest["future"] for manifest in manifests} == {"kept", None}
    entries = [entry for manifest in manifests for entry in read_avro(manifest["manifest_path"])[1]]
    assert [entry["data_file"]["future"] for entry in entries] == ["kept"] * 3

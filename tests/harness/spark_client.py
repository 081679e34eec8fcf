"""What users do with a PySpark client. It is run under each client version: spark_client.py HOST:PORT."""

import contextlib
import datetime as dt
import io
import json
import sys
from decimal import Decimal

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import SparkSession
from pyspark.sql import functions as f

spark = SparkSession.builder.remote(f"sc://{sys.argv[1]}").config("some.option", "kept").getOrCreate()


def rows(frame):
    return [tuple(row) for row in frame.collect()]


def printed(action):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        action()
    return out.getvalue().rstrip("\n")


def same(found, expected):
    assert found == expected, f"\n{found}\n  is not\n{expected}"


def refused(kind, text, action):
    try:
        action()
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no error with {text}")


same(
    rows(
        spark.sql(
            "CREATE TABLE t (id INT, name STRING, price DECIMAL(6,2), at TIMESTAMP, tags ARRAY<STRING>)"
        )
    ),
    [],
)
inserted = spark.sql(
    "INSERT INTO t VALUES (1, 'ann', 1.5, '2026-03-02 08:00:00', array('a')), (2, NULL, 20, NULL, NULL), (3, :name, 3, NULL, array())",
    args={"name": "o'neil \\ -- ; :x ?"},
)
# Actions on a command's result must not run it again.
same((rows(inserted), inserted.count(), rows(inserted.limit(1))), ([(3,)], 1, [(3,)]))
table = spark.table("public.t")
same(table.count(), 3)
same(
    table.schema.simpleString(),
    "struct<id:int,name:string,price:decimal(6,2),at:timestamp,tags:array<string>>",
)
same(rows(table.select("name").filter(f.col("id") == 3)), [("o'neil \\ -- ; :x ?",)])
same(
    rows(
        table.filter("id > 1")
        .select(table.id, (f.col("price") * 2).alias("twice"))
        .orderBy(f.desc("twice"))
        .limit(1)
    ),
    [(2, Decimal("40.00"))],
)
same(rows(table.select("id").orderBy(f.col("price").desc())), [(2,), (3,), (1,)])
same(
    rows(table.orderBy("id", ascending=False).limit(2).orderBy("id").selectExpr("id + 1 AS next")),
    [(3,), (4,)],
)
same(rows(table.where(table.name.isNull() | ~table.id.isin(1, 2)).select("t.id").sort("id")), [(2,), (3,)])
same(
    rows(
        table.filter(table.name.startswith("a") & (table.id != 2)).select(
            table.tags[0], table.id.cast("string")
        )
    ),
    [("a", "1")],
)
same(
    rows(table.groupBy(f.col("id") % 2).agg(f.sum("price").alias("total")).orderBy("total")),
    [(1, Decimal("4.50")), (0, Decimal("20.00"))],
)
same(
    rows(
        table.withColumn("id", f.when(table.id > 1, -1).otherwise(0))
        .drop("name", "price", "at", "tags")
        .distinct()
        .sort("id")
    ),
    [(-1,), (0,)],
)
same(rows(table.filter("false")), [])
same(rows(spark.createDataFrame([(1, "a"), (2, None)], "n int, s string").filter("n = 2")), [(2, None)])

frame = table.orderBy("id").toPandas()
same(
    (list(frame["id"]), str(frame["at"][0]), frame["price"][1]),
    ([1, 2, 3], "2026-03-02 08:00:00", Decimal("20.00")),
)
same(
    printed(lambda: table.select("id", "name", "tags").orderBy("id").show(2)),
    "+---+----+----+\n| id|name|tags|\n+---+----+----+\n|  1| ann| [a]|\n|  2|NULL|NULL|\n+---+----+----+\nonly showing top 2 rows",
)
same(printed(lambda: spark.sql("USE SCHEMA public").show()), "++\n||\n++\n++")
same(
    printed(table.select("id", "tags").printSchema),
    "root\n |-- id: integer (nullable = true)\n |-- tags: array (nullable = true)\n |    |-- element: string (containsNull = true)",
)

values = [
    None,
    True,
    -7,
    1 << 40,
    -1.5,
    Decimal("-1.50"),
    "é\n\0'",
    bytearray(b"\0\xff"),
    dt.date(2026, 3, 2),
    dt.datetime(2026, 3, 2, 8, 0, 0, 5),
    dt.timedelta(seconds=90),
]
same(rows(spark.sql("SELECT " + ", ".join("?" * len(values)), args=values)), [tuple(values)])
same(
    rows(
        spark.sql(
            "SELECT 1-:n, ':n', '?' FROM IDENTIFIER(:t) LIMIT :one; -- :none",
            args={"n": -1, "t": "public.t", "one": 1},
        )
    ),
    [(2, ":n", "?")],
)
[[nested]] = spark.sql(
    "SELECT named_struct('a', map('k', array(1, NULL)), 'b', CAST(NULL AS STRUCT<x:INT>))"
).collect()
same(nested.asDict(), {"a": {"k": [1, None]}, "b": None})

same(
    [(one.name, one.namespace, one.tableType) for one in spark.catalog.listTables()],
    [("t", ["public"], "MANAGED")],
)
same([spark.catalog.tableExists(name) for name in ("t", "u", "nowhere.t")], [True, False, False])
same([one.name for one in spark.catalog.listColumns("t")][:2], ["id", "name"])
spark.catalog.setCurrentDatabase("system")
same(
    (spark.catalog.currentDatabase(), [one.name for one in spark.catalog.listDatabases()]),
    ("system", ["public", "system"]),
)
same(spark.conf.get("some.option"), "kept")
same(spark.conf.get("spark.remote", "not kept"), "not kept")
spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
same(rows(spark.sql("SELECT at::string FROM public.t WHERE id = 1")), [("2026-03-02 17:00:00",)])
same([json.loads(row.result) for row in spark.sql("SHOW PIPELINES").collect()], [])

refused(ParseException, "line 1, pos 0", lambda: spark.sql("SELEC 1"))
refused(AnalysisException, "TABLE_OR_VIEW_NOT_FOUND", lambda: spark.sql("SELECT * FROM nothing"))
refused(AnalysisException, "Did you mean name", lambda: table.select("nme").collect())
refused(AnalysisException, "has no value", lambda: spark.sql("SELECT :missing"))
refused(AnalysisException, "already exists", lambda: spark.sql("CREATE TABLE public.t (n INT)"))
refused(
    AnalysisException,
    "unknown column",
    lambda: spark.sql(
        f"SELECT x FROM (SELECT {', '.join(f'1 AS {chr(0x4E00 + n) * 80}' for n in range(99))})"
    ),
)
refused(ParseException, "", lambda: table.filter("true) OR (true").collect())
refused(Exception, "does not support the DataFrame operation join", lambda: table.join(table, "id").collect())
refused(Exception, "does not support DataFrame.write", lambda: table.write.saveAsTable("u"))
refused(Exception, "does not support temporary views", lambda: table.createTempView("v"))
spark.stop()

import datetime as dt

import pytest

from harness.readers import iceberg_table
from harness.wait import until_equal

NOON = "2026-03-02 12:00:00"
SPELLINGS = [
    "2026-03-02T12:00:00Z", "2026-03-02 12:00:00", "2026-03-02T12:00", "2026-03-02t12:00:00z", "2026-03-02T14:00:00+02:00",
    "2026-03-02 14:00:00+02", "2026-03-02T07:00:00.000-0500", "2026-03-02T12:00:00.000000400Z", "2026-03-02 12:00:00 UTC",
    "2026-03-02 12:00:00,000", "2026/03/02 12:00:00", "20260302T120000Z", "Mon, 02 Mar 2026 12:00:00 GMT",
    "2026-03-02T13:00:00+01:00[Europe/Paris]", "2026-03-02 13:00:00 +0100 CET", "2026-03-02 13:00:00 Europe/Paris", " 2026-3-2 12:00:00 ",
]  # fmt: skip

# A column, and each message with the row that it gives, or else with what its dead letter says.
CASES = {
    "keys": (
        "id INT, name STRING",
        [
            ('{"name":"a","id":1}', [1, "a"]),
            ('{"ID":2,"extra":{"id":9},"Name":"b"}', [2, "b"]),
            ('{"ID":9,"id":3,"Id":8}', [3, None]),
            ('\ufeff {"\\u0069d":"4","name":"\\u00e9\\ud83d\\ude00\\n"}\r\n', [4, "é😀\n"]),
            ('{"id":5,"id":5,"name":{"a": [1]}}', [5, '{"a":[1]}']),
            ("{}", [None, None]),
            ('{"ID":1,"Id":2}', "field id: it is ambiguous"),
            ('{"id":1,"id":2}', "field id: it is ambiguous"),
            ('[{"id":1}]', "not a JSON object"),
            ("null", "not a JSON object"),
            ("", "it is empty"),
            ('{"id":1}{"id":2}', "malformed JSON"),
            (b'{"name":"\xff"}', "not UTF-8"),
        ],
    ),
    "numbers": (
        "n BIGINT, d DECIMAL(22,2), f DOUBLE, b BOOLEAN",
        [
            ('{"n":9007199254740993,"d":12345678901234567890.12,"f":"1e3","b":"true"}', [9007199254740993, "12345678901234567890.12", 1000.0, True]),
            ('{"n":"7.0","d":"7.100","f":"NaN","b":0}', [7, "7.10", "NaN", False]),
            ('{"n":1e3,"d":5E+3}', [1000, "5000.00", None, None]),
            ('{"n":1.5}', "field n: cannot read 1.5"),
            ('{"n":9223372036854775808}', "field n"),
            ('{"n":""}', "field n"),
            ('{"n":true}', "field n"),
            ('{"d":0.004}', "field d: cannot read 0.004 as DECIMAL(22,2): it would be rounded"),
            ('{"d":"1,5"}', "field d"),
            ('{"f":1e999}', "field f"),
            ('{"b":2}', "field b"),
        ],
    ),
    "times": (
        "at TIMESTAMP",
        [({"at": spelling}, [NOON]) for spelling in SPELLINGS]
        + [({"at": number}, "field at: cannot read") for number in ("03/02/2026", "2026", "2026-02-30", "20260302")]
        + [({"at": 1772452800000}, "json.timestamp_format")],
    ),
    "nested": (
        "o STRUCT<userId: INT, tags: ARRAY<STRING>>, lines ARRAY<STRUCT<qty INT>>, m MAP<INT, BINARY>, j JSON",
        [
            ({"o": {"USERID": "1", "tags": ["a", None]}, "lines": [{"qty": 1}, None, {}], "m": {"1": "AP8="}, "j": "x"},
             [{"userId": 1, "tags": ["a", None]}, [{"qty": 1}, None, {"qty": None}], {"1": "AP8="}, '"x"']),
            ({"o": {"tags": ["half"]}, "lines": [{"qty": 1}, {"qty": "two"}]}, "field lines[1].qty"),
            ({"o": None, "lines": [], "m": {}, "j": {"a": [1]}}, [None, [], {}, '{"a":[1]}']),
            ({"o": [1]}, "field o: cannot read [1] as STRUCT"),
            ({"m": {"1": "", "01": ""}}, "field m: it is ambiguous"),
            ({"m": {"1": "*"}}, "base64"),
            ({"o": {"tags": ["b"]}}, [{"userId": None, "tags": ["b"]}, None, None, None]),
        ],
    ),
    "required": ("id INT NOT NULL", [({"id": 1}, [1]), ({"id": None}, "field id: it is NOT NULL"), ({}, "field id: it is NOT NULL")]),
}  # fmt: skip


def drain(server, count):
    until_equal(lambda: server.pipeline()["records_read"], count)
    return dict(server.rows("SELECT offset, error FROM (SHOW DEAD LETTERS FOR PIPELINE p)"))


@pytest.mark.parametrize("case", CASES)
def test_json_as_producers_send_it(server, kafka, source, pipeline, case):
    columns, messages = CASES[case]
    kafka.send(
        source(f"{columns}, place BIGINT METADATA FROM 'offset_id'"), [message for message, _ in messages]
    )
    pipeline()
    letters = drain(server, len(messages))
    rows = [[*expected, place] for place, (_, expected) in enumerate(messages) if isinstance(expected, list)]
    assert server.rows("SELECT * FROM t ORDER BY place") == rows, letters
    assert server.rows("SELECT * FROM src") == rows
    assert iceberg_table(server, "t").scan().to_arrow().num_rows == len(rows)
    for place, (_, expected) in enumerate(messages):
        assert isinstance(expected, list) or expected in letters[place]


def test_a_declared_unit_and_the_sessions_zone(server, kafka, source, pipeline):
    topic = source("at TIMESTAMP", "json.timestamp_format = 'UnixMillis'")
    kafka.send(
        topic,
        [{"at": at} for at in (1772452800000, "1772452800000", "2026-03-02 21:00:00", -1, 1772452800000000)],
    )
    server.execute("SET TIME ZONE 'Asia/Tokyo'")
    pipeline()
    server.execute("SET TIME ZONE 'UTC'")
    assert list(drain(server, 5)) == [4]
    assert server.column("SELECT at FROM t") == [NOON] * 3 + ["1969-12-31 23:59:59.999000"]


def test_only_used_columns_are_decoded_but_malformed_json_always_counts(server, kafka, source, pipeline):
    kafka.send(
        source("n INT, unused INT, place BIGINT METADATA FROM 'offset_id'"), [{"n": 1, "unused": "x"}, "{"]
    )
    pipeline("SELECT place FROM src")
    assert list(drain(server, 2)) == [1] and server.column("SELECT * FROM t") == [0]


def test_metadata_and_generated_columns(server, kafka, source, pipeline):
    topic = source(
        "n INT, twice INT GENERATED ALWAYS AS (n * 2) STORED, k STRING METADATA FROM 'key', p INT METADATA FROM 'partition', "
        "topic TEXT METADATA, at TIMESTAMP METADATA FROM 'timestamp', ms BIGINT METADATA FROM 'timestamp', h MAP<STRING, STRING> METADATA FROM 'headers'",
        partitions=2,
    )
    millis = int(dt.datetime.now().timestamp()) * 1000
    kafka.send(
        topic,
        [{"n": 2, "k": "not the key"}, {"n": 2**31 - 1}],
        1,
        key="k1",
        headers={"a": "b"},
        timestamp=millis,
    )
    pipeline()
    assert list(drain(server, 2)) == [1]
    assert server.rows("SELECT n, twice, k, p, topic, unix_millis(at), ms, h FROM t") == [
        [2, 4, "k1", 1, topic, millis, millis, {"a": "b"}]
    ]


@pytest.mark.parametrize(
    ("format", "options", "rows", "bad"),
    [
        ("raw_bytes", "", ["eyJhIjoxfQ==", "/w==", ""], []),
        ("raw_string", "", ['{"a":1}', ""], [1]),
        ("json", "json.unstructured = true", ['{"a":1}'], [1, 3]),
    ],
)
def test_whole_messages_and_tombstones(server, kafka, source, pipeline, format, options, rows, bad):
    kafka.send(source("", options, format=format), ['{"a":1}', b"\xff", None, b""])
    pipeline("SELECT value FROM src")
    assert sorted(drain(server, 4)) == bad and server.column("SELECT * FROM t") == rows
    assert (server.pipeline()["tombstones"], server.pipeline()["records_filtered"]) == (1, 1)


def test_a_message_of_lines_loads_whole_or_not_at_all(server, kafka, source, pipeline):
    kafka.send(
        source(options="framing = 'newline'"),
        ['{"n":1}\r\n\n{"n":2}\n', '{"n":3}\n{"n":"x"}', '{"n":4}\n{"n":0}', '{"n":-1}\n{"n":-2}', '{"n":6}'],
    )
    pipeline("SELECT n, 12 / n AS share FROM src WHERE n >= 0")
    assert sorted(drain(server, 5)) == [1, 2] and server.column("SELECT n FROM t") == [1, 2, 6]
    assert server.pipeline()["records_filtered"] == 1


def test_dropped_records_are_counted(server, kafka, source, pipeline):
    kafka.send(source(options="bad_data = 'drop'"), [{"n": 1}, "x"])
    pipeline()
    assert drain(server, 2) == {} and (
        server.pipeline()["records_dropped"],
        server.pipeline()["rows_written"],
    ) == (1, 1)


def test_what_would_lose_information_is_a_dead_letter(server, kafka, source, pipeline):
    topic = source("day DATE, local TIMESTAMP_NTZ, n DOUBLE")
    kafka.send(
        topic,
        [
            {"day": "2026-01-02T23:00:00-05:00"},
            {"local": "2026-01-02T03:00:00+02:00"},
            {"n": "30d"},
        ],
    )
    pipeline()
    server.wait_for_count("system.dead_letters", 2)
    errors = server.column("SELECT error FROM system.dead_letters ORDER BY offset")
    assert [error.split(":")[0] for error in errors] == ["field local", "field n"]
    assert server.rows("SELECT * FROM t") == [["2026-01-03", None, None]]

"""Under overload the server works in smaller pieces or refuses, and keeps answering."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from harness.http_stub import Stub
from harness.server import HTTP, Refused
from harness.wait import until, until_equal

LIMIT = 256 << 20
MILLION = "sequence(1, 1000000)"
ENDLESS = f"SELECT aggregate({MILLION}, 0L, (a, x) -> a + aggregate({MILLION}, 0L, (b, y) -> b + x))"


@pytest.fixture
def limited(server, restart_with):
    restart_with("--memory-limit", f"{LIMIT >> 20}MB")
    yield server
    assert server.peak_memory() <= 1.25 * LIMIT


def rows_of(count, expression):
    return f"SELECT {expression} FROM (SELECT explode(sequence(1, {count})) i)"


TOO_LARGE = [
    rows_of(2000, "max(length(repeat(md5(i::string), 30000)))"),
    rows_of(2000, "repeat('a', 1000000)"),
    rows_of(2000, "max(size(sequence(i, i + 999999)))"),
    rows_of(2000, "max(size(array_repeat(i, 1000000)))"),
    rows_of(2000, "max(length(lpad(i::string, 1000000, 'ab')))"),
    "SELECT length(repeat('a', 100000000))",
    rows_of(6, "array_repeat(named_struct('customer_shipping_address', i), 900000)"),
    "SELECT replace(repeat('a', 40000), 'a', repeat('b', 40000))",
    "SELECT regexp_replace(repeat('a', 40000), 'a', repeat('b', 40000))",
    "SELECT mask(repeat('a', 40000), 'X', repeat('b', 40000))",
    f"SELECT array_join(transform({MILLION}, x -> 'a'), repeat('b', 40000))",
    "SELECT size(split(repeat('a', 20000000), ''))",
    f"SELECT size(flatten(transform(sequence(1, 1000), x -> {MILLION})))",
    "SELECT length(aggregate(sequence(1, 40), 'a', (text, x) -> text || text))",
    f"SELECT median(i * j) FROM explode({MILLION}) a(i), explode(sequence(1, 100)) b(j)",
    "SELECT count(*) FROM VALUES " + ",".join(f"({n},'a',2.5)" for n in range(230_000)),
    "SELECT 1 IN (" + ",".join(f"-{n}+1" for n in range(90_000)) + ")",
]


def test_what_outgrows_the_limit_is_refused(limited):
    for sql in TOO_LARGE:
        refused = limited.refusal(sql)
        assert "MiB" in refused.text or "--memory-limit" in refused.text, sql[:100]
        assert limited.peak_memory() <= 1.25 * LIMIT, sql[:100]
    assert limited.value(rows_of(2000, "sum(length(repeat('ab', i)))")) == 2000 * 2001


def test_many_large_values_at_once_are_refused(limited):
    with ThreadPoolExecutor(24) as pool:
        refusals = pool.map(limited.refusal, [rows_of(3, "repeat('x', 20000000 + i)")] * 72)
        assert {refused.error["code"] for refused in refusals} == {"out_of_memory"}


def test_what_planning_cannot_bear_is_refused(limited):
    doubled = ", ".join(f"c{n + 1} AS (SELECT struct(i AS a, i AS b) i FROM c{n})" for n in range(30))
    nested = "".join(f"aggregate(array(1, 2), 0, (a{n}, x{n}) -> " for n in range(40)) + "i" + ")" * 40
    joins = " ".join(f"JOIN (SELECT 1 i) t{n} ON t.i = t{n}.i" for n in range(150))
    for sql, limit in [
        (f"WITH c0 AS (SELECT 0 i), {doubled} SELECT count(i) FROM c30", "10000 fields"),
        (rows_of(10, nested), "8 levels"),
        (f"SELECT count(*) FROM (SELECT 1 i) t {joins}", "64 tables"),
        (rows_of(10, ", ".join(f"sum(i) OVER (ORDER BY i + {n})" for n in range(1900))), "200 different"),
    ]:
        assert limit in limited.refusal(sql).text


def test_a_long_text_is_searched_for_in_linear_time(server):
    text, part = "repeat('a', 5000000 * i) || 'bc'", "repeat('a', 1000000) || 'b'"
    searches = (
        "instr(t, p), contains(t, p), length(replace(t, p)), split_part(t, p, -1), substring_index(t, p, -1)"
    )
    found = server.rows(f"SELECT {searches} FROM ({rows_of(1, f'{text} t, {part} p')})")
    assert found == [[4_000_001, True, 4_000_001, "c", "c"]]


def test_a_million_rows_and_a_long_list_of_values_fit(limited):
    assert limited.rows(rows_of(1_000_000, "i, 'row ' || i"))[-1] == [1_000_000, "row 1000000"]
    limited.execute("CREATE TABLE t (n BIGINT, name STRING, price DECIMAL(9,2), day DATE)")
    rows = (
        f"({n}, 'it\\'s {n}', {n / 4 if n % 7 else 'NULL'}, DATE '2026-01-{n % 28 + 1:02}')"
        for n in range(30_000)
    )
    limited.execute("INSERT INTO t VALUES " + ",".join(rows))
    assert limited.rows("SELECT count(*), count(price), max(day) FROM t") == [[30_000, 25_714, "2026-01-28"]]
    assert limited.rows("SELECT * FROM t WHERE n = 29") == [[29, "it's 29", "7.25", "2026-01-02"]]


def create_pipe(server, kafka, topic, select):
    server.execute("CREATE TABLE t (n INT)")
    source = kafka.read_kafka(topic, max_bad=100_000)
    server.execute(
        "CREATE PIPE p BATCH_INTERVAL_IN_SECONDS = 1 RESET_KAFKA_GROUP_OFFSETS = 'earliest' AS COPY INTO t "
        f"FROM (SELECT {select} FROM (SELECT value::string::int AS n FROM {source}))"
    )


def test_records_that_explode_are_loaded_a_few_at_a_time(limited, kafka):
    topic = kafka.create_topic()
    kafka.send(topic, [1] * 10 + [500] + [1] * 10)
    create_pipe(limited, kafka, topic, f"explode(flatten(transform(sequence(1, n), x -> {MILLION})))")
    limited.wait_for_count("t", 20_000_000)
    letters = "SELECT offset, error LIKE '%this record alone%--memory-limit%' FROM system.dead_letters"
    until_equal(lambda: limited.rows(letters), [[10, True]])


def test_a_flow_goes_on_beside_queries_that_take_all_memory(limited, kafka):
    topic = kafka.create_topic()
    create_pipe(limited, kafka, topic, "n")
    with ThreadPoolExecutor(4) as pool:
        refusals = pool.map(limited.refusal, TOO_LARGE[:4] * 10)
        kafka.send(topic, range(200_000))
        assert {refused.error["code"] for refused in refusals} == {"out_of_memory"}
    limited.wait_for_count("t", 200_000)
    assert "will try again" not in limited.log.read_text()


def test_records_that_all_overflow_are_rejected(limited, kafka):
    topic = kafka.create_topic()
    kafka.send(topic, range(100_000))
    create_pipe(limited, kafka, topic, "2147483647 + n")
    limited.wait_for_count("system.dead_letters", 99_999)
    assert limited.column("SELECT n FROM t") == [2147483647]
    assert "2147483647 + 7 overflows" in limited.value(
        "SELECT error FROM system.dead_letters WHERE offset = 7"
    )


def test_an_endless_record_holds_up_neither_other_flows_nor_a_stop(server, kafka, load):
    server.execute("ALTER VCLUSTER DEFAULT SET VCLUSTER_SIZE = 1")
    slow, quick = kafka.create_topic(), kafka.create_topic()
    kafka.send(slow, [1_000_000] * 10_000)
    create_pipe(server, kafka, slow, "levenshtein(repeat('a', n), repeat('b', n))")
    kafka.send(quick, ["a"])
    load(quick, name="quick", table="other")
    server.wait_for_count("other", 1)
    server.execute("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = true")
    assert server.value("SELECT count(*) FROM t") == 0 and "will be read again" in server.log.read_text()


def start(pool, server, sql, name):
    return pool.submit(server.execute, sql, name, name)


def cancel(server, running, name):
    def ask():
        server.api("POST", "/sql/cancel", session_id=name, operation_id=name)
        return running.done()

    until(ask, "the statement to end", timeout=20)
    with pytest.raises(Refused, match="was cancelled"):
        running.result()


def running_jobs(server):
    return server.value("SELECT count(*) FROM information_schema.job_history WHERE status = 'RUNNING'") - 1


@pytest.mark.parametrize(
    "sql",
    [
        ENDLESS,
        f"SELECT size(array_distinct({MILLION}))",
        "SELECT levenshtein(repeat('a', 500000), repeat('b', 500000))",
        "SELECT repeat('a', 1000000) LIKE '%' || repeat('a', 500000) || 'b%a%a%'",
    ],
)
def test_a_long_computation_ends_at_its_time_limit(server, restart_with, sql):
    restart_with("--statement-timeout", "1s")
    assert "ran for more than 1 s" in server.refusal(sql).text


def test_a_read_from_a_silent_broker_ends_at_its_time_limit(server, restart_with):
    restart_with("--statement-timeout", "1s")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        source = f"read_kafka('{address}', 't', '', '', '', '', '', '', 'raw', 'raw', 0, map())"
        assert "ran for more than 1 s" in server.refusal(f"SELECT count(*) FROM {source}").text


def test_sigterm_ends_a_long_computation(server):
    with ThreadPoolExecutor() as pool:
        running = start(pool, server, ENDLESS, "endless")
        until_equal(lambda: running_jobs(server), 1)
        server.stop()
        with pytest.raises(Refused, match="stopping"):
            running.result()


def test_probes_and_cancel_are_answered_while_all_places_are_taken(server):
    may_answer = threading.Event()
    host, port = server.url.removeprefix("http://").split(":")
    with (
        Stub(lambda _: may_answer.wait(60) and (400, {})) as catalog,
        ThreadPoolExecutor(32) as pool,
        ExitStack() as clients,
    ):
        clients.callback(may_answer.set)
        waiting = [
            pool.submit(server.refusal, f"CREATE CATALOG c{n} WITH (uri = '{catalog.url}')")
            for n in range(31)
        ]
        until_equal(lambda: running_jobs(server), 31)
        endless = start(pool, server, ENDLESS, "endless")
        for number in range(240):
            client = clients.enter_context(socket.create_connection((host, port)))
            if number < 40:
                client.sendall(b"POST /api/v1/sql HTTP/1.1\r\nContent-Length: 100\r\n\r\n{")
        for path in ("/healthz", "/readyz", "/metrics", "/api/v1/flows"):
            assert HTTP.open(server.url + path, timeout=20).status == 200
        cancel(server, endless, "endless")
        assert not any(one.done() for one in waiting)

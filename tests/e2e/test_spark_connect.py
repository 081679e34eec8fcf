import contextlib
import io
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from harness.proxy import LossyProxy
from harness.readers import connect
from harness.server import LAKEPIPE, Server
from harness.wait import until_equal

CLIENTS = {"4": sys.executable, "3.5": os.environ["LAKEPIPE_TEST_SPARK3"]}
ENDLESS = "SELECT sum(a.col + b.col) FROM explode(sequence(1, 900000)) a, explode(sequence(1, 900000)) b WHERE a.col + b.col > 0"
MANY = "SELECT a.col * 1000 + b.col AS n, repeat('x', 100) AS pad FROM explode(sequence(0, 2999)) a, explode(sequence(0, 999)) b"


def job_status(server, text):
    return server.column(
        f"SELECT status FROM (SHOW JOBS) WHERE job_text LIKE '%{text}%' AND job_text NOT LIKE '%JOBS%'"
    )


@pytest.mark.parametrize("version", CLIENTS)
def test_an_unmodified_client(server, version):
    script = Path(__file__).parents[1] / "harness" / "spark_client.py"
    result = subprocess.run(
        [CLIENTS[version], "-P", script, server.spark_address], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr[-3000:]


@pytest.mark.parametrize("version", CLIENTS)
def test_ctrl_c_cancels_a_query(server, version):
    program = f"from pyspark.sql import SparkSession; SparkSession.builder.remote('sc://{server.spark_address}').getOrCreate().sql({ENDLESS!r}).collect()"
    with subprocess.Popen(
        [CLIENTS[version], "-c", program],
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            until_equal(lambda: job_status(server, "900000"), ["RUNNING"])
            process.send_signal(signal.SIGINT)
            until_equal(lambda: job_status(server, "900000"), ["CANCELLED"], 30)
        finally:
            process.kill()


def test_a_result_beyond_the_http_limit_streams_in_bounded_memory_across_a_broken_stream(server):
    with contextlib.closing(LossyProxy(lambda: server.spark_address)) as proxy:
        client = connect(proxy.address)
        client.sql("SELECT 1").collect()
        before = server.peak_memory()
        proxy.lose(b"xxxx", after_bytes=40_000_000)
        numbers = client.sql(MANY).toArrow()["n"].to_numpy()
        client.stop()
    assert proxy.losses == 1 and len(numbers) == len(set(numbers)) == 3_000_000
    assert server.peak_memory() - before < 150_000_000


@pytest.mark.parametrize(
    "arguments", [{}, {"n": 1}, {"truncate": False}, {"truncate": 3}, {"vertical": True}], ids=str
)
def test_show_prints_what_spark_prints(client, spark, arguments):
    query = r"""SELECT * FROM VALUES (1, 'two\nlines and a good deal more text', X'00FF', 1e10, named_struct('a', 1), DATE '2026-03-02'),
                (NULL, '日本', NULL, 0.5D, NULL, NULL) AS t(id, text, bytes, real, nested, day)"""
    outputs = []
    for session in (client, spark):
        with contextlib.redirect_stdout(io.StringIO()) as out:
            session.sql(query).show(**arguments)
        outputs.append(out.getvalue())
    assert outputs[0] == outputs[1]


def test_a_dataframe_in_a_query_and_every_family_of_statements(client, kafka):
    topic = kafka.create_topic()
    kafka.send(topic, ["a"])
    for statement in f"""CREATE SCHEMA s; USE SCHEMA s; SET query_tag = 'x'; CREATE VCLUSTER v; ALTER VCLUSTER v SET VCLUSTER_SIZE = 2;
        CREATE STORAGE CONNECTION c TYPE kafka BOOTSTRAP_SERVERS = ['{kafka.address}'];
        CREATE EXTERNAL TABLE e USING kafka OPTIONS ('topics' = '{topic}') CONNECTION c;
        CREATE TABLE STREAM es ON TABLE e WITH PROPERTIES ('show_initial_rows' = 'true'); CREATE TABLE t AS SELECT 'b' AS v;
        CREATE PIPE p AS COPY INTO t FROM (SELECT value::string FROM es); ALTER PIPE p REFRESH; ALTER PIPE p REPLAY DEAD LETTERS;
        DESC PIPE p; SHOW PIPES; SHOW JOBS; SHOW DEAD LETTERS FOR PIPE p; SHOW CREATE TABLE t; DROP PIPE p""".split(
        ";"
    ):
        client.sql(statement).toPandas()
    assert (
        client.sql(
            "SELECT count(*) FROM {rows} WHERE v < :v", rows=client.table("t"), args={"v": "c"}
        ).first()[0]
        == 2
    )


def test_a_busy_port_is_an_error_and_off_is_off(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [
            LAKEPIPE,
            "serve",
            "--data-dir",
            tmp_path,
            "--http",
            "127.0.0.1:0",
            "--spark-connect",
            f"127.0.0.1:{taken.getsockname()[1]}",
        ]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1 and "--spark-connect" in result.stderr
    server = Server(tmp_path, "--spark-connect", "off")
    server.stop()
    assert server.spark_address == ""

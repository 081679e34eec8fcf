"""Run once for each release: make e2e ARGS=tests/e2e/write_release_fixture.py"""

import json
import subprocess
import tarfile

from harness.releases import BROKER, FIXTURES, replace_broker, the_place
from harness.server import LAKEPIPE, Server

QUESTIONS = [
    "SELECT * FROM orders ORDER BY id",
    "SELECT * FROM copies ORDER BY id",
    "SELECT * FROM streamed ORDER BY off",
    "DESC orders",
    "SELECT flow, `offset`, value FROM system.dead_letters ORDER BY flow, `offset`",
    "SELECT `offset` FROM (SHOW DEAD LETTERS FOR PIPE p)",
    "SELECT pipe_name, status FROM (SHOW PIPES)",
    "SELECT name, type FROM (SHOW CONNECTIONS)",
    "SELECT position, flow_records, flow_rejected, flow_rows FROM (VERIFY PIPE p)",
    "SELECT position, flow_records, flow_rejected, flow_rows FROM (VERIFY PIPELINE q)",
]


def fill(server, kafka):
    topic = kafka.create_topic(name="released_orders")
    kafka.send(topic, [{"id": 1, "amount": 1.5, "tags": ["a"]}, {"id": 2, "amount": "2,5"}, "{", {"id": 3}])
    pipe = (
        "CREATE OR REPLACE PIPE p PIPE_EXECUTION_PAUSED = true RESET_KAFKA_GROUP_OFFSETS = 'earliest' "
        "VIRTUAL_CLUSTER = 'small' AS COPY INTO orders (id, amount, tags) FROM (SELECT o['id'], {}, o['tags'] "
        f"FROM (SELECT parse_json(value::string) o FROM {kafka.read_kafka(topic, max_bad=9)}))"
    )
    for statement in (
        "CREATE VCLUSTER small VCLUSTER_SIZE = 1",
        "CREATE TABLE orders (id BIGINT, amount DECIMAL(9,2), tags ARRAY<STRING>, note STRING DEFAULT 'none') "
        "PARTITIONED BY (bucket(2, id))",
        pipe.format("o['amount']"),
        "ALTER PIPE p REFRESH",
        pipe.format("replace(o['amount']::string, ',', '.')").replace(
            "RESET_KAFKA_GROUP_OFFSETS = 'earliest'", ""
        ),
        "ALTER PIPE p REPLAY DEAD LETTERS",
        f"CREATE STORAGE CONNECTION bus TYPE kafka BOOTSTRAP_SERVERS = ['{kafka.address}']",
        f"CREATE EXTERNAL TABLE raw USING kafka CONNECTION bus OPTIONS ('topics' = '{topic}')",
        "CREATE TABLE STREAM fresh ON TABLE raw WITH PROPERTIES ('table_stream_mode' = 'append_only', 'show_initial_rows' = 'true')",
        "CREATE TABLE streamed (off BIGINT)",
        "INSERT INTO streamed SELECT `offset` FROM fresh",
        f"CREATE TABLE src (id BIGINT) WITH (connector = 'kafka', format = 'json', bootstrap_servers = '{kafka.address}', "
        f"topic = '{topic}', source.offset = 'earliest', bad_data = 'dead_letter')",
        "CREATE TABLE copies WITH (connector = 'iceberg')",
        "CREATE STREAMING PIPELINE q WITH (checkpoint_interval = '100 ms') AS INSERT INTO copies SELECT * FROM src",
    ):
        server.execute(statement)
    server.wait_for_count("copies", 3)
    server.execute("STOP PIPELINE q")
    server.wait_for_state("Stopped", "q")


def test_write(kafka):
    version = subprocess.check_output([LAKEPIPE, "--version"], text=True).split()[1]
    with the_place() as place:
        server = Server(place)
        try:
            fill(server, kafka)
            answers = {question: server.rows(question) for question in QUESTIONS}
        finally:
            server.stop()
        assert all(answers.values())
        replace_broker(kafka.address, BROKER)
        FIXTURES.mkdir(exist_ok=True)
        with tarfile.open(FIXTURES / f"{version}.tar.gz", "x:gz") as archive:
            archive.add(server.data, "data")
        lines = [f"  {json.dumps(question)}: {json.dumps(rows)}" for question, rows in answers.items()]
        (FIXTURES / f"{version}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")

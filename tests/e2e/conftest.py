import json
import os
import shutil

import pytest

from harness.cluster import Cluster
from harness.kafka import Kafka
from harness.lakehouse import S3, RestCatalog
from harness.postgres import Postgres
from harness.readers import connect, start_spark
from harness.registry import Registry
from harness.server import Server

# Nothing here may ask the real AWS for a region or for credentials.
os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
}
# These JVMs do too little to earn back their optimizing compiler.
os.environ["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1"

SLOWEST_FILES = {
    "test_reader_contract",
    "test_cluster",
    "test_cluster_statements",
    "test_simulation",
    "test_recovery",
    "test_lakehouse",
    "test_changes_against_spark",
    "test_row_changes",
}


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that no process is left with one at the end."""
    items.sort(key=lambda item: item.path.stem not in SLOWEST_FILES)


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    broker = Kafka(tmp_path_factory.mktemp("kafka"))
    yield broker
    broker.stop()
    shutil.rmtree(broker.folder / "logs")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    session = start_spark(tmp_path_factory.mktemp("spark"))
    yield session
    session.stop()


@pytest.fixture
def server(tmp_path):
    running = Server(tmp_path)
    yield running
    running.stop()


@pytest.fixture
def restart_with(server):
    """Gives the server other flags and environment variables."""

    def restart(*flags, **environment):
        server.flags, server.environment = tuple(map(str, flags)), environment
        server.restart()

    return restart


@pytest.fixture
def load(server, kafka):
    """Creates the table t and the pipe p, which lands each record of a topic with its place."""

    def create(topic, clauses="", *, interval=0.1, reset="earliest", name="p", table="t", **read):
        server.execute(f"CREATE TABLE IF NOT EXISTS {table} (part INT, off BIGINT, body STRING)")
        return server.execute(
            f"CREATE PIPE {name} BATCH_INTERVAL_IN_SECONDS = {interval} RESET_KAFKA_GROUP_OFFSETS = '{reset}' {clauses} "
            f"AS COPY INTO {table} FROM (SELECT partition, offset, value::string FROM {kafka.read_kafka(topic, **read)})"
        )

    return create


@pytest.fixture
def source(server, kafka):
    """Registers a source on a new topic, and returns the topic."""

    def create(columns="n INT", options="", *, name="src", partitions=1, topic=None, format="json"):
        topic = topic or kafka.create_topic(partitions)
        start = "" if "source.offset" in options else "source.offset = 'earliest', "
        server.execute(
            f"CREATE TABLE {name} {columns and f'({columns})'} WITH (connector = 'kafka', format = '{format}', "
            f"bootstrap_servers = '{kafka.address}', topic = '{topic}', {start}{options})"
        )
        return topic

    return create


@pytest.fixture
def pipeline(server):
    """Creates a pipeline into a sink that takes the query's columns."""

    def create(query="SELECT * FROM src", options="checkpoint_interval = '100 ms'", *, name="p", sink="t"):
        server.execute(f"CREATE TABLE IF NOT EXISTS {sink} WITH (connector = 'iceberg')")
        return json.loads(
            server.value(f"CREATE STREAMING PIPELINE {name} WITH ({options}) AS INSERT INTO {sink} {query}")
        )

    return create


@pytest.fixture
def client(server):
    """An unmodified PySpark 4 client."""
    session = connect(server.spark_address)
    yield session
    session.stop()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    store = S3(tmp_path_factory.mktemp("s3"))
    yield store
    store.stop()


@pytest.fixture(scope="session")
def rest(tmp_path_factory, s3):
    catalog = RestCatalog(tmp_path_factory.mktemp("rest"), s3)
    yield catalog
    catalog.stop()


@pytest.fixture
def registry():
    running = Registry()
    yield running
    running.stop()


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    database = Postgres(tmp_path_factory.mktemp("postgres"))
    yield database
    database.stop()
    shutil.rmtree(database.folder / "data")


@pytest.fixture
def cluster(tmp_path, postgres, s3):
    """It has no nodes yet."""
    nodes = Cluster(tmp_path, postgres.new_database(), s3)
    yield nodes
    nodes.stop()

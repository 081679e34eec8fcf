"""The data directory of every release opens, whole."""

import json
import tarfile

from harness.readers import iceberg_table
from harness.releases import BROKER, FIXTURES, replace_broker, the_place
from harness.server import Server


def test_each_gives_the_answers_that_it_gave_then(kafka):
    archives = sorted(FIXTURES.glob("*.tar.gz"))
    assert archives
    kafka.create_topic(name="released_orders")
    for path in archives:
        answers = json.loads(path.with_suffix("").with_suffix(".json").read_text())
        with the_place() as place, tarfile.open(path) as archive:
            archive.extractall(place, filter="data")
            replace_broker(BROKER, kafka.address)
            server = Server(place)
            try:
                assert {question: server.rows(question) for question in answers} == answers, path.name
                # This topic has the old one's name, but not its id.
                assert server.refusal("ALTER PIPE p REFRESH").error["code"] == "data_loss"
                server.execute("INSERT INTO orders (id) VALUES (4)")
                assert sorted(iceberg_table(server, "orders").scan().to_arrow()["id"].to_pylist()) == [
                    1,
                    2,
                    3,
                    4,
                ]
            finally:
                server.stop()

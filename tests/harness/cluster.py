"""Several servers on one database and one warehouse."""

import json
import signal
import uuid

from pyiceberg.catalog.sql import SqlCatalog

from harness.lakehouse import KEY, SECRET
from harness.server import Server
from harness.wait import until


class Cluster:
    def __init__(self, folder, state, s3):
        self.folder, self.state, self.s3 = folder, state, s3
        self.warehouse = f"s3://lake/{uuid.uuid4().hex}"
        self.storage = ["--warehouse", self.warehouse, "--s3-endpoint", s3.url, "--s3-region", "us-east-1"]
        self.keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
        self.nodes = []

    def add(self, *flags, state=None, **environment):
        home = self.folder / f"node{len(self.nodes)}"
        home.mkdir(exist_ok=True)
        flags = ["--state", state or self.state, "--spark-connect", "off", *self.storage, *flags]
        self.nodes.append(Server(home, *flags, environment=self.keys | environment))
        return self.nodes[-1]

    def stop(self):
        running = [node for node in self.nodes if node.process.poll() is None]
        try:
            for node in running:
                thaw(node)
                node.process.terminate()
            for node in running:
                assert node.process.wait(60) == 0, node.log.read_text()
        finally:
            for node in running:
                node.kill()
        # The others go on without a node that has crashed, so no test would notice.
        for node in self.nodes:
            assert node.process.returncode in (0, -signal.SIGKILL), (node.process, node.log.read_text())

    def table(self, name):
        """As PyIceberg finds it in PostgreSQL."""
        uri = self.state.replace("postgresql:", "postgresql+psycopg2:")
        catalog = SqlCatalog("lakepipe", uri=uri, **self.s3.settings)
        try:
            return catalog.load_table(name if "." in name else f"public.{name}")
        finally:
            catalog.close()


def freeze(node):
    node.process.send_signal(signal.SIGSTOP)


def thaw(node):
    node.process.send_signal(signal.SIGCONT)


def shares(node, flow="pipe public.p"):
    """The flow's partitions by the URL of each node that is listed, as `node` sees them."""
    rows = node.rows("SELECT address, partitions FROM (SHOW NODES)")
    return {f"http://{address}": json.loads(held).get(flow, []) for address, held in rows}


def wait_for_spread(nodes, partitions, flow="pipe public.p", timeout=60):
    """Until just these nodes hold the flow's partitions, evenly and each once."""

    def spread():
        seen = shares(nodes[0], flow)
        held = [seen.get(node.url, []) for node in nodes]
        is_even = max(map(len, held)) - min(map(len, held)) <= 1
        return is_even and sorted(sum(held, [])) == list(range(partitions)) and held

    return until(spread, f"{flow} to spread over {len(nodes)} nodes", timeout)

"""What the Helm chart renders starts a node that passes its probes. No Kubernetes takes part."""

import re
import subprocess

import pytest
import yaml

from harness.server import HTTP, Server
from harness.viewers import DEPLOY, Prometheus
from harness.wait import until_equal

CHART = DEPLOY / "helm/lakepipe"
NEEDED = {
    "image.repository": "example.invalid/lakepipe",
    "warehouse": "s3://lake/w",
    "secrets.environment": "variables",
    "secrets.tokens": "tokens",
}
SCALED = {"autoscaling.enabled": "true", "autoscaling.prometheus": "http://prometheus.invalid"}


def helm(*words, values):
    settings = [f"--set={key}={value}" for key, value in values.items()]
    return subprocess.run(["helm", *words, CHART, *settings], capture_output=True, text=True, timeout=60)


def render(values):
    done = helm("template", "lakepipe", values=NEEDED | values)
    assert done.returncode == 0, done.stderr
    return {one["kind"]: one["spec"] for one in yaml.safe_load_all(done.stdout) if one}


@pytest.mark.parametrize("values", [{}, SCALED | {"secrets.tls": "tls"}])
def test_it_passes_helm_s_lint(values):
    done = helm("lint", "--strict", values=NEEDED | values)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("name", NEEDED)
def test_a_missing_value_is_named(name):
    assert f"Set {name}" in helm("template", "lakepipe", values=NEEDED | {name: ""}).stderr


def test_a_warehouse_on_azure_and_more_labels():
    warehouse = "abfss://lake@account.dfs.core.windows.net/w"
    pod = render({"warehouse": warehouse, "podLabels.team": "data"})["Deployment"]["template"]
    assert f"--warehouse={warehouse}" in pod["spec"]["containers"][0]["args"]
    assert pod["metadata"]["labels"]["team"] == "data" and len(pod["metadata"]["labels"]) == 3


def test_its_arguments_start_a_node_that_passes_its_probes(cluster, s3, tmp_path):
    storage = {"warehouse": cluster.warehouse, "s3.endpoint": s3.url, "s3.region": "us-east-1"}
    [container] = render(storage | {"vclusters": "{a,b}"})["Deployment"]["template"]["spec"]["containers"]
    mounted = "|".join(mount["mountPath"] for mount in container["volumeMounts"])
    (tmp_path / "tokens").write_text("operator admin 0123456789abcdef\n")
    command, *flags = (re.sub(mounted, str(tmp_path), word) for word in container["args"])
    assert command == "serve"
    node = Server(tmp_path, *flags, environment=cluster.keys | {container["env"][0]["name"]: cluster.state})
    try:
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert HTTP.open(node.url + container[probe]["httpGet"]["path"]).status == 200
        node.token = "0123456789abcdef"
        assert node.value("SELECT vclusters FROM (SHOW NODES)") == "a,b"
    finally:
        node.stop()


def test_scaling_counts_the_lag_of_running_flows(server, kafka, load, tmp_path_factory):
    objects = render(SCALED)
    assert "replicas" not in objects["Deployment"]
    [trigger] = objects["ScaledObject"]["triggers"]
    assert trigger["metadata"]["threshold"].isdigit()
    running, paused = kafka.create_topic(), kafka.create_topic()
    load(running, interval=600)
    load(paused, name="q")
    server.execute("ALTER PIPE q SET PIPE_EXECUTION_PAUSED = true")
    kafka.send(running, "abc")
    kafka.send(paused, "de")
    prometheus = Prometheus(tmp_path_factory.mktemp("prometheus"), server.url)
    try:
        query = trigger["metadata"]["query"]
        until_equal(lambda: [one["value"][1] for one in prometheus.query(query)], ["3"])
    finally:
        prometheus.stop()

"""Programs that watch the server from outside: Chromium under Playwright, and Prometheus."""

import json
import os
import re
import shutil
import site
import subprocess
import urllib.parse
from pathlib import Path

from harness.ports import reserve_ports
from harness.server import HTTP

DEPLOY = Path(__file__).parents[2] / "deploy"
VIEWERS = Path(os.environ["LAKEPIPE_TEST_VIEWERS"])
# Playwright is installed apart from the other test packages.
site.addsitedir(str(VIEWERS / "python"))


def find_chromium():
    for name in ("chromium", "chromium-browser", "google-chrome"):
        if path := shutil.which(name):
            return path
    raise AssertionError("there is no chromium on PATH: `make viewers` installs it, or says how")


class Prometheus:
    """Runs the configuration in deploy/ against `url`, but fast: alerts fire without waiting."""

    def __init__(self, folder, url):
        address = f"127.0.0.1:{reserve_ports(1)[0]}"
        self.url = f"http://{address}"
        config, alerts = (
            (DEPLOY / "prometheus" / name).read_text() for name in ("prometheus.yml", "alerts.yml")
        )
        config = re.sub(r"targets: .*", f'targets: ["{url.removeprefix("http://")}"]', config)
        (folder / "prometheus.yml").write_text(config.replace("15s", "500ms"))
        (folder / "alerts.yml").write_text(re.sub(r" for: \d+m", " for: 0s", alerts))
        with (folder / "prometheus.log").open("w") as log:
            self.process = subprocess.Popen(
                [VIEWERS / "bin" / "prometheus", f"--web.listen-address={address}"], cwd=folder, stderr=log
            )

    def query(self, expression):
        """The series that match, and none while it is starting."""
        assert self.process.poll() is None
        try:
            with HTTP.open(
                f"{self.url}/api/v1/query?{urllib.parse.urlencode({'query': expression})}", timeout=30
            ) as answer:
                return json.load(answer)["data"]["result"]
        except OSError:
            return []

    def stop(self):
        self.process.kill()
        self.process.wait()

"""Emulators of Azure's Blob service and of Google Cloud Storage, on loopback. They have the same methods."""

import base64
import datetime
import json
import os
import site
import subprocess
import sys
import time
import urllib.parse
import uuid
from pathlib import Path

from harness.ports import reserve_ports
from harness.server import HTTP
from harness.wait import until

EMULATORS = Path(os.environ["LAKEPIPE_TEST_EMULATORS"])
# PyIceberg reads from Azure with adlfs, which is installed apart from the other test packages.
site.addsitedir(str(EMULATORS / "python"))


class Emulator:
    def start(self, folder, command, **environment):
        self.log = folder / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, cwd=folder, env=os.environ | environment
            )
        until(self._answers, "the emulator to start", 90)

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()[-2000:]
        try:
            HTTP.open(self.url, timeout=10)
        except OSError as error:
            return hasattr(error, "code")
        return True

    def new_prefix(self):
        return f"{self.root}/{uuid.uuid4().hex}"

    def stop(self):
        self.process.kill()
        self.process.wait()


class Azure(Emulator):
    ACCOUNT, KEY = "testaccount", base64.b64encode(b"the key of a made-up account").decode()
    HOST = f"{ACCOUNT}.dfs.core.windows.net"
    root = f"abfss://lake@{HOST}"

    def __init__(self, folder):
        from azure.storage.blob import BlobServiceClient

        [port] = reserve_ports(1)
        self.url = f"http://127.0.0.1:{port}"
        flags = f"--blobHost 127.0.0.1 --blobPort {port} --inMemoryPersistence --silent --disableTelemetry --skipApiVersionCheck"
        program = EMULATORS / "node_modules/azurite/dist/src/blob/main.js"
        self.start(folder, ["node", program, *flags.split()], AZURITE_ACCOUNTS=f"{self.ACCOUNT}:{self.KEY}")
        login = f"DefaultEndpointsProtocol=http;AccountName={self.ACCOUNT};AccountKey={self.KEY};BlobEndpoint={self.url}/{self.ACCOUNT}"
        self.environment = {"AZURE_STORAGE_CONNECTION_STRING": login}
        self.for_pyiceberg = {"adls.connection-string": login}
        self.container = BlobServiceClient.from_connection_string(login).create_container("lake")

    def place(self, url):
        """The settings that lead to `url`, without credentials."""
        return {f"adls.connection-string.{self.HOST}": f"{url}/{self.ACCOUNT}"}

    def grant(self, seconds):
        """The name and value of a credential, the setting for its expiry, and what shows it in a request."""
        from azure.storage.blob import generate_container_sas

        # The emulator's own check of the time is to the second, so tests check it before.
        expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=2)
        mark = uuid.uuid4().hex
        token = generate_container_sas(
            self.ACCOUNT, "lake", self.KEY, permission="rwdlc", expiry=expiry, cache_control=mark
        )
        ends = {f"adls.sas-token-expires-at-ms.{self.HOST}": str(int((time.time() + seconds) * 1000))}
        return {f"adls.sas-token.{self.HOST}": token}, ends, mark

    def files(self, prefix):
        return [blob.name for blob in self.container.list_blobs(prefix.removeprefix(f"{self.root}/"))]


class Gcs(Emulator):
    """It checks no credentials."""

    root = "gs://lake"

    def __init__(self, folder):
        ports = reserve_ports(2)
        self.url = f"http://127.0.0.1:{ports[0]}"
        modules = f"{Path(__file__).parents[1]}:{EMULATORS / 'python'}"
        self.start(
            folder, [sys.executable, "-m", "harness.gcs_emulator", *map(str, ports)], PYTHONPATH=modules
        )
        self.environment = {"STORAGE_EMULATOR_HOST": self.url}
        token, ends, _ = self.grant(7200)
        self.for_pyiceberg = self.place(self.url) | token | ends

    def place(self, url):
        return {"gcs.service.host": url}

    def grant(self, seconds):
        token = uuid.uuid4().hex
        return (
            {"gcs.oauth2.token": token},
            {"gcs.oauth2.token-expires-at": str(int((time.time() + seconds) * 1000))},
            token,
        )

    def files(self, prefix):
        query = urllib.parse.urlencode({"prefix": prefix.removeprefix(f"{self.root}/"), "maxResults": 100000})
        with HTTP.open(f"{self.url}/storage/v1/b/lake/o?{query}", timeout=30) as answer:
            return [item["name"] for item in json.load(answer).get("items", [])]

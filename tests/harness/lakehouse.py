"""A real S3 server, and Iceberg's reference REST catalog, on loopback."""

import json
import shutil
import subprocess
import uuid

import botocore.config
import botocore.exceptions
import botocore.session
from pyiceberg.catalog import rest

from harness.ports import reserve_ports
from harness.rest_server import RestServer
from harness.wait import until

KEY, SECRET = "test-key", "s3-secret-Zq7"


def in_sql(settings):
    return ", ".join(f"'{key}' = '{value}'" for key, value in settings.items())


class S3:
    def __init__(self, folder):
        self.folder = folder
        ports = reserve_ports(8)
        self.url = f"http://127.0.0.1:{ports[0]}"
        self.place = {"s3.endpoint": self.url, "s3.region": "us-east-1", "s3.path-style-access": "true"}
        self.settings = self.place | {"s3.access-key-id": KEY, "s3.secret-access-key": SECRET}
        keys = [
            {"accessKey": name, "secretKey": SECRET} for name in (KEY, *(f"vended-{n}" for n in range(100)))
        ]
        identity = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        parts = [
            f"-{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
        ]
        command = [
            "weed",
            "server",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            f"-dir={folder}",
            "-s3",
            f"-s3.config={folder}/s3.json",
        ]
        command += [
            "-s3.port.iceberg=0",
            "-volume.max=100",
            "-master.volumeSizeLimitMB=200",
            "-volume.minFreeSpace=0",
            "-master.telemetry=false",
        ]
        command += [f"{part}={port}" for part, port in zip(parts, ports, strict=True)]
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder)
        once = botocore.config.Config(retries={"total_max_attempts": 1}, proxies={})
        self.client = botocore.session.get_session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=self.url,
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            config=once,
        )
        until(self._takes_a_file, "S3 to start", 90)

    def _takes_a_file(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()[-2000:]
        try:
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket="lake")
            return self.client.put_object(Bucket="lake", Key="ready", Body=b"x" * 4096)
        except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
            return False

    def objects(self, prefix):
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket="lake", Prefix=prefix.removeprefix("s3://lake/")
        )
        return [one for page in pages for one in page.get("Contents", []) if one["Size"]]

    def stop(self):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)


class RestCatalog(RestServer):
    """The catalog at `url` keeps its tables on S3, and the one at `local_url` on disk. The one at `memory_url`
    keeps their metadata files in memory, and so takes a location in any store."""

    def __init__(self, folder, s3):
        self.s3 = s3
        self.settings = s3.settings | {
            "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
            "client.region": "us-east-1",
        }
        catalogs = [
            self.settings | {"warehouse": "s3://lake/rest"},
            {"warehouse": f"file://{folder}/warehouse"},
            {"warehouse": "memory:/", "io-impl": "org.apache.iceberg.inmemory.InMemoryFileIO"},
        ]
        super().__init__(folder, catalogs)
        self.url, self.local_url, self.memory_url = self.urls
        self.catalog = rest.RestCatalog("rest", uri=self.url, **s3.settings)

    def new_namespace(self):
        name = f"ns_{uuid.uuid4().hex[:8]}"
        self.catalog.create_namespace(name)
        return name

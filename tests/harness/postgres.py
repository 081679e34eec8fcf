"""A real PostgreSQL server on loopback."""

import os
import signal
import subprocess
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg2

from harness.ports import reserve_ports
from harness.wait import until

PASSWORD = "pg-s3cret-Xw9"
# PostgreSQL refuses to be root, yet must reach root's toolchain and folders.
NOT_ROOT = [
    "setpriv",
    "--reuid=65534",
    "--regid=65534",
    "--clear-groups",
    "--securebits=+no_setuid_fixup",
    "--inh-caps=+dac_override",
    "--ambient-caps=+dac_override",
] * (os.getuid() == 0)


class Postgres:
    def __init__(self, folder: Path, **settings: str) -> None:
        self.folder = folder
        self.options = [f"--{name}={value}" for name, value in settings.items()]
        (folder / "password").write_text(PASSWORD)
        initdb = "initdb -D data -U lakepipe --pwfile password -A scram-sha-256 -E UTF8 --locale C --no-sync"
        subprocess.run([*NOT_ROOT, *initdb.split()], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        [self.port] = reserve_ports(1)
        self.start()

    def start(self):
        command = f"postgres -D data -h 127.0.0.1 -p {self.port} -N 200 -c unix_socket_directories="
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [*NOT_ROOT, *command.split(), *self.options], cwd=self.folder, stdout=log, stderr=log
            )
        until(self._answers, "PostgreSQL to start")

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return self.query(self.url(), "SELECT 1")
        except psycopg2.OperationalError:
            return False

    def stop(self):
        """As in a crash: it closes nothing in order, and recovers when it starts."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def url(self, database="postgres"):
        return f"postgresql://lakepipe:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"db_{uuid.uuid4().hex[:8]}"
        self.query(self.url(), f"CREATE DATABASE {name}")
        return self.url(name)

    @staticmethod
    @contextmanager
    def session(url):
        with closing(psycopg2.connect(url)) as connection:
            connection.autocommit = True
            yield connection.cursor()

    @classmethod
    def query(cls, url, sql):
        with cls.session(url) as cursor:
            cursor.execute(sql)
            return cursor.fetchall() if cursor.description else []

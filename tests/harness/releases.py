"""What tests/fixtures holds for each release: a data directory, and the answers that it gave."""

import contextlib
import fcntl
import os
import shutil
import sqlite3
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures"
# Tables name their files by absolute path, so all are written and opened in this one place.
PLACE = Path("/tmp/lakepipe-release")
BROKER = "broker.invalid:9092"


@contextlib.contextmanager
def the_place():
    PLACE.mkdir(exist_ok=True)
    lock = os.open(PLACE, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    try:
        shutil.rmtree(PLACE / "data", ignore_errors=True)
        (PLACE / "server.log").unlink(missing_ok=True)
        yield PLACE
    finally:
        os.close(lock)


def replace_in_definitions(old, new):
    with contextlib.closing(sqlite3.connect(PLACE / "data/state.db")) as state, state:
        assert state.execute("UPDATE definitions SET body = replace(body, ?, ?)", (old, new)).rowcount

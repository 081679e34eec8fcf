import os
from pathlib import Path

import pytest

from harness.script import run_script

FOLDER = Path(os.environ.get("LAKEPIPE_TEST_SQL", Path(__file__).parents[1] / "sql"))
FILES = sorted(FOLDER.glob("*.sql"))
assert FILES, f"{FOLDER} has no SQL files"


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_sql_file(path, server, kafka, request):
    text = path.read_text()
    if "${ICEBERG_REST}" in text:
        text = text.replace("${ICEBERG_REST}", request.getfixturevalue("rest").local_url)
    run_script(text, server, kafka)

"""Fails when a folder of src/ includes from one that is not below it, or a library leaks out of its home."""

import re
import sys
from pathlib import Path

# Top to bottom. Folders on one line know nothing of each other.
LAYERS = [
    ["cli"],
    ["server"],
    ["commands"],
    ["flow"],
    ["store"],
    ["query"],
    ["sql"],
    ["kafka", "formats", "iceberg"],
    ["base"],
]
DEPTH = {folder: depth for depth, folders in enumerate(LAYERS) for folder in folders}
LIBRARY_HOMES = {
    "librdkafka/": {"kafka"},
    "parquet/": {"iceberg"},
    "aws/": {"iceberg"},
    "cpr/": {"base"},
    "query/engine/duckdb_api.h": {"query"},
    "sqlite3.h": {"base"},
    "libpq-fe.h": {"base"},
    "httplib.h": {"server", "cli"},
    "prometheus/": {"server"},
    "grpcpp/": {"server"},
}
INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])([^>"]+)', re.MULTILINE)


def violations(source_root: Path) -> list[str]:
    found = []
    for path in sorted(p for p in source_root.rglob("*") if p.suffix in (".cc", ".h")):
        folder = path.relative_to(source_root).parts[0]
        if folder not in DEPTH:
            found.append(f"{path}: {folder} is not a known layer")
            continue
        for quote, header in INCLUDE.findall(path.read_text()):
            target = header.split("/")[0]
            if (
                (quote == '"' or target in DEPTH)
                and target != folder
                and DEPTH.get(target, -1) <= DEPTH[folder]
            ):
                found.append(f"{path}: {folder} may not include {header}")
            for prefix, homes in LIBRARY_HOMES.items():
                if header.startswith(prefix) and folder not in homes:
                    found.append(f"{path}: {header} belongs to {', '.join(sorted(homes))}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or None)

"""Runs clang-tidy on every translation unit, skipping those whose preprocessed text has passed before."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GCC_ONLY_FLAGS = ("-Wshadow=local", "-Werror", "--param=")


def compile_flags(command: str) -> tuple[str, list[str]]:
    compiler, *words = shlex.split(command)
    return compiler, [word for word in words[: words.index("-o")] if not word.startswith(GCC_ONLY_FLAGS)]


def system_includes(compiler: str) -> list[str]:
    """Points clang at the standard library that GCC builds with."""
    output = subprocess.run(
        [compiler, "-xc++", "-E", "-v", "-"], input="", capture_output=True, text=True, check=True
    ).stderr
    folders = [line.strip() for line in output.splitlines() if line.startswith(" /") and "/c++" in line]
    return ["-nostdinc++", *(f"-isystem{folder}" for folder in folders)]


def check(entry: dict[str, str], settings: bytes, cache: Path) -> str:
    compiler, flags = compile_flags(entry["command"])
    # Comments stay in, because NOLINT lives there.
    text = subprocess.run(
        [compiler, *flags, "-E", "-P", "-C", entry["file"]], stdout=subprocess.PIPE, check=True
    ).stdout
    key = (settings + " ".join(flags).encode() + text).replace(bytes(ROOT), b"")
    passed = cache / hashlib.sha256(key).hexdigest()
    if passed.exists():
        return ""
    result = subprocess.run(
        ["clang-tidy", "--quiet", entry["file"], "--", *flags, *system_includes(compiler)],
        capture_output=True,
        text=True,
    )
    if result.returncode != 0:
        return result.stdout + result.stderr
    passed.touch()
    return ""


def is_ours(file: Path, build: Path) -> bool:
    """Of what the build writes, only a unity file is: it includes the sources of one folder."""
    return file.parent.name == "Unity" or not file.is_relative_to(build.resolve())


def main(build: Path, cache: Path) -> int:
    cache.mkdir(parents=True, exist_ok=True)
    commands = json.loads((build / "compile_commands.json").read_text())
    entries = [entry for entry in commands if is_ours(Path(entry["file"]), build)]
    settings = (ROOT / ".clang-tidy").read_bytes() + subprocess.check_output(["clang-tidy", "--version"])
    failures = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for report in pool.map(lambda entry: check(entry, settings, cache), entries):
            print(report, end="", flush=True)
            failures += bool(report)
    print(f"clang-tidy: {len(entries) - failures} of {len(entries)} translation units are clean")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))

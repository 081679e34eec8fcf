"""The tarball works wherever it is unpacked, for an ordinary user, with nothing from the build."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.kafka import PASSWORD, USER
from harness.server import LAKEPIPE, Server

pytestmark = pytest.mark.long

ROOT = Path(__file__).parents[2]
TOOLCHAIN = os.environ["LAKEPIPE_BUILD_ENV"]
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.getuid() == 0 else []


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True, cwd="/", timeout=240)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def dist():
    # Not under pytest's own folder, which only its owner can enter.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        output(ROOT / "scripts/package.sh", LAKEPIPE, folder)
        yield folder


@pytest.fixture(scope="module")
def prefix(dist):
    folder = dist / "some where else"
    folder.mkdir()
    output("tar", "xf", *dist.glob("*.tar.gz"), "-C", folder, "--strip-components=1")
    return folder


def without_the_build():
    """Covers the checkout and the toolchain, where mounts are allowed. A container may forbid them."""
    own_mounts = ["unshare", "--mount", *([] if NOBODY else ["--map-root-user"])]
    if subprocess.run([*own_mounts, "true"], capture_output=True).returncode != 0:
        return []
    cover = 'cd / && mount -t tmpfs none "$0" && mount -t tmpfs none "$1" && shift && exec "$@"'
    return [*own_mounts, "sh", "-c", cover, str(ROOT), TOOLCHAIN]


def as_user(prefix, *variables):
    return [
        *without_the_build(),
        *NOBODY,
        "env",
        "-i",
        "AWS_EC2_METADATA_DISABLED=true",
        *variables,
        str(prefix / "bin/lakepipe"),
    ]


def test_the_demo(prefix):
    assert "each exactly once" in output(*as_user(prefix), "demo", "--seconds", "1")


def test_a_pipe_over_tls_in_a_time_zone(dist, prefix, kafka):
    home = dist / "home"
    home.mkdir()
    home.chmod(0o777)
    authority = shutil.copy(kafka.folder / "ca.pem", home)
    topic = kafka.create_topic()
    kafka.send(topic, ["2026-07-01 12:00:00"])
    login = f"'security.protocol', 'SASL_SSL', 'sasl.username', '{USER}', 'sasl.password', '{PASSWORD}'"
    kerberos = home / "krb5.conf"
    kerberos.write_text("[libdefaults]\ndns_canonicalize_hostname = false\ndns_lookup_kdc = false\n")
    server = Server(home, program=as_user(prefix, f"SSL_CERT_FILE={authority}", f"KRB5_CONFIG={kerberos}"))
    try:
        records = kafka.read_kafka(
            topic, listener="SASLTLS", options=f"map({login}, 'sasl.mechanism', 'SCRAM-SHA-512')"
        )
        server.execute("CREATE TABLE t (at TIMESTAMP)")
        server.execute(
            "CREATE PIPE p RESET_KAFKA_GROUP_OFFSETS = 'earliest' AS COPY INTO t FROM "
            f"(SELECT to_utc_timestamp(value::string, 'Europe/Oslo') FROM {records})"
        )
        server.execute("ALTER PIPE p REFRESH")
        assert server.column("SELECT * FROM t") == ["2026-07-01 10:00:00"]

        # There is no Kerberos here, but the attempt loads its plug-in.
        records = kafka.read_kafka(
            topic,
            listener="SASL",
            options="map('security.protocol', 'SASL_PLAINTEXT', 'sasl.mechanism', 'GSSAPI')",
        )
        server.refusal(f"SELECT * FROM {records}")
        loaded = Path(f"/proc/{server.process.pid}/maps").read_text()
        assert f"{prefix}/lib/lakepipe/lib/sasl2/libgssapiv2.so" in loaded
        assert TOOLCHAIN not in loaded and str(ROOT) not in loaded
    finally:
        server.stop()


def test_no_library_names_the_toolchain_and_each_has_its_licence(prefix):
    bundled = [path for path in (prefix / "lib").rglob("*") if path.is_file()]
    assert len(bundled) > 50 and not [path for path in bundled if TOOLCHAIN.encode() in path.read_bytes()]
    licences = prefix / "share/doc/lakepipe/licences"
    for name in ("libarrow", "libduckdb", "librdkafka", "libstdcxx", "openssl", "cli11", "libpq"):
        assert [path for path in licences.glob(f"{name}*/**/*") if path.is_file()], name
    assert "react" in (licences / "workbench.txt").read_text()


def test_the_debian_package_holds_the_same_program_and_a_service(dist, prefix):
    [package] = dist.glob("*.deb")
    version = output("dpkg-deb", "--field", package, "Version")
    output("dpkg-deb", "--extract", package, dist / "root")
    assert output(*as_user(dist / "root/usr"), "--version") == f"lakepipe {version}"
    assert (dist / "root/usr/lib/systemd/system/lakepipe.service").exists()
    Server(dist, "--config", str(dist / "root/etc/lakepipe/lakepipe.conf")).stop()


@pytest.mark.parametrize(
    ("typed", "offered"), [("s", "serve sql"), ("serve --tls", "--tls-cert --tls-key"), ("sql --data", "")]
)
def test_completion_in_bash(prefix, typed, offered):
    script = f'. "$0"; COMP_WORDS=(lakepipe {typed}); COMP_CWORD={len(typed.split())}; _lakepipe; echo "${{COMPREPLY[@]}}"'
    assert (
        output("bash", "-c", script, prefix / "share/bash-completion/completions/lakepipe").strip() == offered
    )

import subprocess
from pathlib import Path

KEY_PASSWORD = "key-s3cret"


def make_certificates(folder: Path) -> None:
    """Writes ca.pem, a certificate and key for broker and client, and an unrelated stranger.pem."""

    def openssl(arguments: str) -> None:
        subprocess.run(["openssl", *arguments.split()], cwd=folder, check=True, capture_output=True)

    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for name in ("ca", "stranger"):
        openssl(f"{new} -keyout {name}.key -out {name}.pem -subj /CN={name}")
    for name in ("broker", "client"):
        openssl(
            f"{new} -keyout {name}.key -out {name}.pem -subj /CN={name} -CA ca.pem -CAkey ca.key "
            "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        )
    openssl(f"pkcs12 -export -in client.pem -inkey client.key -out client.p12 -passout pass:{KEY_PASSWORD}")
    (folder / "broker-store.pem").write_text(
        (folder / "broker.key").read_text() + (folder / "broker.pem").read_text()
    )

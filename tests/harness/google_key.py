"""A made-up service account of Google's, and what it signs."""

import base64
import json
import subprocess
import tempfile


def openssl(*arguments, given=b""):
    return subprocess.run(["openssl", *arguments], input=given, check=True, capture_output=True).stdout


def new_service_account(token_uri):
    return {
        "type": "service_account",
        "project_id": "my-project",
        "private_key_id": "1",
        "private_key": openssl("genrsa", "2048").decode(),
        "client_email": "loader@my-project.iam.gserviceaccount.com",
        "token_uri": token_uri,
    }


def verified_claims(token, account):
    """RS256 has one signature for a text, so it is made again and compared."""
    signed, _, signature = token.rpartition(".")
    with tempfile.NamedTemporaryFile("w") as key:
        key.write(account["private_key"])
        key.flush()
        expected = openssl("dgst", "-sha256", "-sign", key.name, given=signed.encode())
    assert base64.urlsafe_b64decode(signature + "==") == expected
    return json.loads(base64.urlsafe_b64decode(signed.split(".")[1] + "=="))

"""Runs the GCS emulator behind a relay. Usage: gcs_emulator.py RELAY_PORT OWN_PORT

The emulator serves one connection at a time, and Arrow leaves downloads open, so the relay takes whole answers from it.
That cannot run in a test's process, since PyArrow makes some requests while it holds the interpreter's lock.
"""

import sys
import threading

from gcp_storage_emulator.server import create_server

from harness.http_stub import Stub, forward

relay_port, own_port = map(int, sys.argv[1:])
turn = threading.Lock()


def pass_on(request):
    with turn:
        return forward(request, f"http://127.0.0.1:{own_port}")


with (
    create_server("127.0.0.1", own_port, in_memory=True, default_bucket="lake"),
    Stub(pass_on, port=relay_port),
):
    threading.Event().wait()

"""A TCP proxy on loopback that counts a server's answers, and can lose one or hold all back."""

import contextlib
import select
import socket
import threading


class LossyProxy:
    def __init__(self, target):
        """`target` gives the server's host:port, which changes with a restart."""
        self.target = target
        self.losses = 0
        self.answered_bytes = 0
        self._plan = None
        self._open = threading.Event()
        self._open.set()
        self._speaks = threading.Event()
        self._speaks.set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def lose(self, marker, meanwhile=lambda: None, *, after_bytes=0):
        """Cuts the connection instead of passing on the next answer that holds `marker`, and calls `meanwhile`
        before the client can come back."""
        self._plan = (marker, meanwhile, after_bytes)

    @contextlib.contextmanager
    def silenced(self):
        """Connections stay open and new ones are taken, but nothing passes."""
        self._speaks.clear()
        try:
            yield
        finally:
            self._speaks.set()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=self._listener.accept()[:1], daemon=True).start()

    def _carry(self, client):
        self._open.wait()
        host, port = self.target().removeprefix("http://").split(":")
        answered = 0
        with contextlib.suppress(OSError), client, socket.create_connection((host, port)) as server:
            while True:
                for side in select.select([client, server], [], [])[0]:
                    if not (data := side.recv(1 << 16)):
                        return
                    self._speaks.wait()
                    if side is server:
                        answered += len(data)
                        self.answered_bytes += len(data)
                    if side is server and self._plan and self._plan[0] in data and answered >= self._plan[2]:
                        return self._cut()
                    (server if side is client else client).sendall(data)

    def _cut(self):
        meanwhile = self._plan[1]
        self._plan = None
        self._open.clear()
        try:
            meanwhile()
            self.losses += 1
        finally:
            self._open.set()

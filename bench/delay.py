"""A TCP proxy on loopback that makes a server seem far away. It limits neither the rate nor the bytes in flight."""

import contextlib
import queue
import socket
import threading
import time

CHUNK_BYTES = 1 << 20


class Direction:
    """Carries one half of a connection. Large reads into reused buffers leave nearly all the work to the kernel."""

    def __init__(self, source: socket.socket, target: socket.socket, seconds: float) -> None:
        self.source, self.target, self.seconds = source, target, seconds
        # When each chunk is due, and its length, which is 0 at the end.
        self.in_flight: queue.SimpleQueue[tuple[float, bytearray, int]] = queue.SimpleQueue()
        self.spare: list[bytearray] = []

    def receive(self) -> None:
        length = -1
        while length:
            chunk, length = self.spare.pop() if self.spare else bytearray(CHUNK_BYTES), 0
            with contextlib.suppress(OSError):
                length = self.source.recv_into(chunk)
            self.in_flight.put((time.monotonic() + self.seconds, chunk, length))

    def deliver(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                due, chunk, length = self.in_flight.get()
                if (early := due - time.monotonic()) > 0:
                    time.sleep(early)
                if not length:
                    break
                self.target.sendall(memoryview(chunk)[:length])
                self.spare.append(chunk)
        # This ends the other direction too. Kafka has no use for half a connection.
        with contextlib.suppress(OSError):
            self.target.shutdown(socket.SHUT_RDWR)


class DelayingProxy:
    def __init__(self, server_port: int, seconds_each_way: float) -> None:
        self.server_port, self.seconds = server_port, seconds_each_way
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        with self.listener, contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.carry, args=[self.listener.accept()[0]], daemon=True).start()

    def carry(self, client: socket.socket) -> None:
        with (
            client,
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", self.server_port)) as server,
        ):
            threads = []
            for source, target in ((client, server), (server, client)):
                target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                direction = Direction(source, target, self.seconds)
                threads += [
                    threading.Thread(target=work, daemon=True)
                    for work in (direction.receive, direction.deliver)
                ]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()

    def stop(self) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)

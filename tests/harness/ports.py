import socket
import sys
import weakref


def reserve_ports(count: int, owner: object = sys) -> list[int]:
    """Loopback ports that stay taken while `owner` lives, by default until the process ends.

    A port that is merely free may go to any other test's connection before its server has started, or while
    that is down. These are bound but not listened on: the kernel hands them to nobody, connections are
    refused, and a server that names one with SO_REUSEADDR gets it.
    """
    ports = []
    for _ in range(count):
        holder = socket.socket()
        weakref.finalize(owner, holder.close)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        ports.append(holder.getsockname()[1])
    return ports

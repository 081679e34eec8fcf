"""HTTP servers on loopback whose answers a test decides."""

import http.client
import json
import ssl
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes


class Stub:
    """`answer` gives (status, body) or (status, body, headers), or None to hang up. A dict goes as JSON."""

    def __init__(self, answer, key_and_certificate=None, port=0):
        self.answer = answer
        self.requests = []
        stub = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def respond(self):
                request = Request(self.command, self.path, self.headers, self.read_body())
                # Its sender was killed.
                if len(request.body) < int(self.headers.get("Content-Length", 0)):
                    self.close_connection = True
                    return
                stub.requests.append(request)
                if (reply := stub.answer(request)) is None:
                    self.close_connection = True
                    return
                body = reply[1] if isinstance(reply[1], bytes) else json.dumps(reply[1]).encode()
                self.send_response(reply[0])
                for name, value in (
                    {"Content-Length": len(body)} | (reply[2] if len(reply) > 2 else {})
                ).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def read_body(self):
                if self.headers["Transfer-Encoding"] != "chunked":
                    return self.rfile.read(int(self.headers.get("Content-Length", 0)))
                parts = []
                while not parts or parts[-1]:
                    parts.append(self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2])
                return b"".join(parts)

            def log_message(self, *_):
                pass

            do_GET = do_POST = do_PUT = do_HEAD = do_DELETE = respond

        self.server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self.server.socket.listen(128)
        self.server.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        if key_and_certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(key_and_certificate)
            self.server.socket = tls.wrap_socket(
                self.server.socket, server_side=True, do_handshake_on_connect=False
            )
            self.url = self.url.replace("http", "https")
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self.server.shutdown()
        self.server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


def forward(request, url, path=None):
    """Passes a request on with its own Host header, so that a signature still holds."""
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)
    try:
        headers = {name: value for name, value in request.headers.items() if name.lower() != "expect"}
        chunked = request.headers["Transfer-Encoding"] == "chunked"
        connection.request(
            request.method, path or request.path, request.body or None, headers, encode_chunked=chunked
        )
        response = connection.getresponse()
        own = {"connection", "keep-alive", "transfer-encoding", "date", "server"}
        if request.method != "HEAD":
            own.add("content-length")
        headers = {name: value for name, value in response.headers.items() if name.lower() not in own}
        if length := headers.pop("content-length", None):
            headers["Content-Length"] = length
        return response.status, response.read(), headers
    finally:
        connection.close()

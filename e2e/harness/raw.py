"""A server that answers with exactly the bytes that a test gives it."""

import contextlib
import socketserver
import threading
import time
from typing import NamedTuple

from e2e.harness.process import free_port


class RawRequest(NamedTuple):
    connection: int
    path: str
    head: str
    body: bytes


class RawServer(socketserver.ThreadingTCPServer):
    """`answers` maps a path to a list of steps, or to a function from the request to one.

    A step is bytes to send, seconds to wait, or None to hang up.
    """

    daemon_threads = True
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", free_port()), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.answers, self.requests, self.finished = {}, [], []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):
            while head := b"".join(iter(self._line, b"")).decode():
                length = head.lower().partition("content-length:")[2].partition("\n")[0]
                request = RawRequest(
                    self.client_address[1], head.split()[1], head, self.rfile.read(int(length or 0))
                )
                self.server.requests.append(request)
                steps = self.server.answers[request.path]
                for step in steps(request) if callable(steps) else steps:
                    if step is None:
                        return
                    self.wfile.write(step) if isinstance(step, bytes) else time.sleep(step)
                self.server.finished.append(request.path)

    def _line(self):
        line = self.rfile.readline()
        return line if line.strip() else b""

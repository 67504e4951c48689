"""A receiver that costs as little as it can, in a process of its own. Lateness is measured here."""

import asyncio
import re
import ssl
import sys
import time
from collections import Counter, deque
from pathlib import Path

import httpx
import msgspec
import trustme
import uvloop

from e2e.harness.process import Process, free_port
from e2e.harness.tools import ROOT
from recur.api.values import instant

_OK = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
_FAILED = b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\n\r\n"
_ACCEPTED = b"HTTP/1.1 202 Accepted\r\nLocation: /work\r\nContent-Length: 0\r\n\r\n"
_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)
_TOO_MANY = b"HTTP/1.1 429 Too Many Requests\r\nContent-Length: 0\r\n\r\n"
PARTNER_ALLOWS = 50  # requests in any second
_heads, _counts, _taken = [], Counter(), deque([0] * PARTNER_ALLOWS, PARTNER_ALLOWS)


def _with_json(value):
    body = msgspec.json.encode(value)
    return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)


# Answers to requests that are only counted.
_COUNTED = {
    b"GET /work": _ACCEPTED,
    b"POST /token": _with_json({"access_token": "t" * 800, "expires_in": 3600}),
}
_LARGE = _with_json({"ok": True, "rows": [{"id": n, "tags": ["a", "b"]} for n in range(35_000)]})


class Sink:
    """Answers 200 at once, but for these paths.

    `/slow` takes 100 ms, `/fail` gives 503, `/hang` never answers, `/large` has 1 MB of JSON, `/token` a
    token, `/accept` starts work that never ends, and `/limited` gives 429 past its rate.
    """

    def __init__(self, folder, destinations=20):
        ports = [free_port() for _ in range(destinations + 1)]
        self.urls = [f"http://127.0.0.1:{port}" for port in ports[1:]]
        self.url, self.tls_url = self.urls[0], f"https://127.0.0.1:{ports[0]}"
        authority, identity = trustme.CA(), Path(folder) / "sink.pem"
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(identity)
        self.authority = authority.cert_pem.bytes().decode()
        command = [sys.executable, "-m", "e2e.bench.sink", identity, *ports]
        self._process = Process(command, Path(folder) / "sink.log", {"PYTHONPATH": str(ROOT)})
        self._client = httpx.Client(base_url=self.url, trust_env=False, timeout=120)

    def __enter__(self):
        self._process.start().until(lambda: self.count() == 0, ignore=httpx.TransportError)
        return self

    def __exit__(self, *_):
        self._process.stop()

    def count(self):
        return self._client.get("/count").json()

    def counted(self, request):
        """How many polls ("GET /work"), requests for a token ("POST /token") or refusals ("429") it had."""
        return self._client.get("/counted").json().get(request, 0)

    def take(self):
        """(arrival time, scheduled time, job, path) of each request since the last call."""
        return [(at, instant(due), job, path) for at, due, job, path in self._client.get("/take").json()]


class _Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self._transport, self._buffer = transport, b""

    def data_received(self, data):
        at, self._buffer = time.time(), self._buffer + data
        head, found, body = self._buffer.partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        if not found or (length and len(body) < int(length[1])):
            return
        self._buffer = b""
        if (request := head[: head.find(b" HTTP/")]) in _COUNTED:
            _counts[request.decode()] += 1
            self._answer(_COUNTED[request])
            return
        if head.startswith(b"GET"):
            self._report(head)
            return
        if request == b"POST /limited":
            if at - _taken[0] < 1:
                _counts["429"] += 1
                self._answer(_TOO_MANY)
                return
            _taken.append(at)
        _heads.append((at, head))
        if head.startswith(b"POST /slow"):
            asyncio.get_running_loop().call_later(0.1, self._answer, _OK)
        elif request in (b"POST /accept", b"POST /large"):
            self._answer(_ACCEPTED if request == b"POST /accept" else _LARGE)
        elif not head.startswith(b"POST /hang"):
            self._answer(_FAILED if head.startswith(b"POST /fail") else _OK)

    def _answer(self, answer):
        if not self._transport.is_closing():
            self._transport.write(answer)

    def _report(self, request):
        answer = _counts if request.startswith(b"GET /counted") else len(_heads)
        if request.startswith(b"GET /take"):
            answer = [(at, *_fields(head.decode())) for at, head in _heads]
            _heads.clear()
        self._answer(_with_json(answer))


def _fields(head):
    due, job = (re.search(rf"{name}: (\S+)", head)[1] for name in ("Recur-Scheduled-Time", "Recur-Job"))
    return due, job, head.split()[1]


async def _serve(identity, tls_port, *ports):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(identity)
    for port, tls in [(tls_port, context), *((port, None) for port in reversed(ports))]:
        await asyncio.get_running_loop().create_server(
            _Connection, "127.0.0.1", int(port), ssl=tls, backlog=4096
        )
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(_serve(*sys.argv[1:]))

"""Servers that stand in front of a real API server: proxies, and a gateway that injects faults."""

import asyncio
import contextlib
import threading

import aiohttp
from aiohttp import web

from e2e.harness.process import free_port
from e2e.harness.receiver import Receiver
from e2e.harness.webhook import server_tls


class Tunnel:
    """An HTTP CONNECT and SOCKS5 proxy. Whatever host it is asked for, it connects to one loopback port."""

    def __init__(self, target):
        self.target, self.port, self.asked = target, free_port(), []
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        listening = asyncio.start_server(self._serve, "127.0.0.1", self.port)
        self._server = asyncio.run_coroutine_threadsafe(listening, self._loop).result()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._server.close)

    async def _serve(self, reader, writer):
        if await reader.readexactly(1) == b"\5":
            await reader.readexactly((await reader.readexactly(1))[0])
            writer.write(b"\5\0")
            *_, length = await reader.readexactly(5)
            self.asked.append(("socks5", (await reader.readexactly(length + 2))[:-2].decode()))
            writer.write(b"\5\0\0\1" + bytes(6))
        else:
            head = await reader.readuntil(b"\r\n\r\n")
            self.asked.append(("http", head.split()[1].decode().partition(":")[0]))
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        answers, upstream = await asyncio.open_connection("127.0.0.1", self.target)
        await asyncio.gather(_copy(reader, upstream), _copy(answers, writer))


async def _copy(reader, writer):
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while chunk := await reader.read(2**16):
            writer.write(chunk)


class Gateway(Receiver):
    """Passes requests on to the API server.

    `faults` maps a method to what happens to its next requests: a status, or "lost" to pass one on and
    then hang up.
    """

    def __init__(self, cluster):
        super().__init__(tls=server_tls(cluster))
        self.cluster, self.faults = cluster, {}

    async def _handle(self, request):
        fault = self.faults[request.method].pop(0) if self.faults.get(request.method) else None
        if isinstance(fault, int):
            return web.json_response({"message": "try later"}, status=fault, headers={"Retry-After": "1"})
        url, body = self.cluster.url + request.raw_path, await request.read()
        options = {"data": body or None, "headers": request.headers, "ssl": self.cluster.tls}
        async with (
            aiohttp.ClientSession() as session,
            session.request(request.method, url, **options) as answer,
        ):
            response = web.StreamResponse(status=answer.status, headers={"Content-Type": answer.content_type})
            if fault == "lost":
                request.transport.abort()
                return response
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                await response.write(chunk)
            return response

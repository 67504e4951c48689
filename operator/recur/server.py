"""/metrics, /healthz and /readyz."""

import asyncio
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from aiohttp import web
from prometheus_client import REGISTRY, Metric, generate_latest

from recur.settings import Unusable


@dataclass
class _One:
    family: Metric

    def collect(self) -> list[Metric]:
        return [self.family]


async def serve(
    address: tuple[str, int],
    stalled: Callable[[], list[str]],
    not_ready: Callable[[], str | None],
    fleet: Callable[[], Iterable[Metric | bytes]],
) -> web.AppRunner:
    async def metrics(_: web.Request) -> web.Response:
        parts = []
        for family in itertools.chain(list(REGISTRY.collect()), fleet()):
            parts.append(family if isinstance(family, bytes) else generate_latest(_One(family)))
            if len(parts[-1]) > 10_000:
                await asyncio.sleep(0.001)  # a run that has fallen due needs several turns of the loop
        return web.Response(
            body=b"".join(parts), headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        )

    async def healthz(_: web.Request) -> web.Response:
        return _answer(f"stalled: {', '.join(names)}" if (names := stalled()) else None)

    async def readyz(_: web.Request) -> web.Response:
        return _answer(not_ready())

    app = web.Application()
    app.add_routes([web.get("/metrics", metrics), web.get("/healthz", healthz), web.get("/readyz", readyz)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, address[0] or None, address[1]).start()
    except OSError as error:
        await runner.cleanup()
        raise Unusable(
            f"RECUR_LISTEN: cannot listen on {address[0]}:{address[1]}: {error.strerror}"
        ) from None
    return runner


def _answer(problem: str | None) -> web.Response:
    return web.Response(text=f"{problem or 'ok'}\n", status=503 if problem else 200)

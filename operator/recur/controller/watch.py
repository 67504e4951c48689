"""Runs kopf inside the operator's process.

There are two kopf operators. A watcher that fails ends all of its operator's, and trouble with Jobs or pods
must not interrupt the watch on RecurringJobs.
"""

import asyncio
import itertools
from collections.abc import Callable, Iterable
from typing import Any

import kopf

from recur import api, log
from recur.controller import handlers
from recur.controller.intake import Intake
from recur.controller.streams import NOTHING, Streams
from recur.controller.sync import Sync, own_kinds
from recur.controller.workloads import Workloads
from recur.kube.client import ApiError, Kube, path
from recur.liveness import Liveness
from recur.settings import Settings, Unusable
from recur.tasks import cancel

_WATCH_SECONDS = 30
_SILENT_AFTER = 90


async def check_access(kube: Kube, settings: Settings) -> None:
    """Raises Unusable, or the API server's own refusal, if the watch would not work."""
    for namespace in settings.namespaces or [""]:
        for _, plural, selector, _ in own_kinds(settings):
            everywhere, somewhere = (
                path(api.API_VERSION, plural, n) for n in (namespace, namespace or "default")
            )
            try:
                await kube.request("GET", everywhere, params={"limit": "1"}, timeout=10)
                await kube.request("GET", somewhere, params=NOTHING | {"labelSelector": selector})
            except ApiError as error:
                if error.status == 404:
                    problem = (
                        f"the CRD {plural}.{api.GROUP} is not installed; install the chart, or apply crds/"
                    )
                    raise Unusable(problem) from None
                if error.status == 400:
                    raise Unusable(f"RECUR_LABEL_SELECTOR: {error}") from None
                raise


async def recurring_jobs(
    sync: Sync, intake: Intake, liveness: Liveness, take_signals: Callable[[], None]
) -> None:
    """Watches Recur's own kinds until it is cancelled."""
    while True:
        registry = handlers.for_recurring_jobs(intake, sync.view)
        await _run_kopf(sync, registry, [0.5] * 120, take_signals, lambda: liveness.mark("watch"))


async def workloads(streams: Workloads, take_signals: Callable[[], None]) -> None:
    """Watches Jobs and pods until it is cancelled. A refused watch is retried while the others go on."""
    while True:
        registry = handlers.for_workloads(streams.jobs, streams.pods)
        await _run_kopf(streams, registry, itertools.repeat(2), take_signals, lambda: None)


async def _run_kopf(
    streams: Streams,
    registry: kopf.OperatorRegistry,
    backoffs: Iterable[float],
    take_signals: Callable[[], None],
    mark_alive: Callable[[], None],
) -> None:
    """Returns a second after kopf has ended or fallen silent."""

    @kopf.on.login(registry=registry)
    async def login(**_: Any) -> kopf.AiohttpSession:
        kube = streams.kube
        return kopf.AiohttpSession(server=kube.server, aiohttp_session=kube.session(streams.observe))

    streams.reset()
    # kopf.operator() would cancel every task in the process on its way out.
    tasks = await kopf.spawn_tasks(
        registry=registry,
        settings=_kopf_settings(streams, backoffs),
        standalone=True,
        clusterwide=not streams.namespaces,
        namespaces=streams.namespaces,
        identity="recur",  # type: ignore[arg-type]
    )
    take_signals()  # kopf has just installed its own signal handlers.
    try:
        while not any(task.done() for task in tasks) and streams.silence() < _SILENT_AFTER:
            mark_alive()
            await asyncio.wait(tasks, timeout=10, return_when=asyncio.FIRST_COMPLETED)
        log.warning("The watch stopped and is being started again", kinds=[k.plural for k in streams.kinds])
    finally:
        streams.reset()
        ending = [*streams.watchers(), *tasks]  # When one watcher fails, kopf forgets the others.
        await cancel(ending)
        await asyncio.gather(*ending, return_exceptions=True)
    await asyncio.sleep(1)


class _NoDiffBase(kopf.StatusDiffBaseStorage):
    """Spares kopf the deep copies of each object from which it makes a diff that `on.event` never uses."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None


def _kopf_settings(streams: Streams, backoffs: Iterable[float]) -> kopf.OperatorSettings:
    chosen = kopf.OperatorSettings()
    chosen.process.ultimate_exiting_timeout = None  # Otherwise a restart sets a timer to kill the process.
    chosen.posting.enabled = False
    chosen.scanning.disabled = True
    # kopf removes a finalizer of this name. Under the default name, that could be another operator's.
    chosen.persistence.finalizer = f"{api.GROUP}/unused"
    chosen.persistence.diffbase_storage = _NoDiffBase()
    chosen.persistence.progress_storage = kopf.MultiProgressStorage([])
    chosen.queueing.idle_timeout = 0.05
    chosen.queueing.exit_timeout = 0.2
    chosen.watching.server_timeout = _WATCH_SECONDS
    chosen.watching.client_timeout = _WATCH_SECONDS + 10
    chosen.networking.request_timeout = None  # It would span a whole listing; `silence` stands in for it.
    chosen.networking.connect_timeout = 3
    chosen.networking.error_backoffs = backoffs
    for kind in streams.kinds:
        if kind.labels:
            chosen.watching.label_selectors[kind.api_version, kind.plural] = kind.labels
        if kind.fields:
            chosen.watching.field_selectors[kind.api_version, kind.plural] = kind.fields
    return chosen

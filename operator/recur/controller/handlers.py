"""The kopf handlers. They update the view, which sets the leader to mirror the change into MongoDB."""

import asyncio
from collections.abc import Callable
from typing import Any

import kopf

from recur import api, log
from recur.controller.intake import Intake
from recur.controller.sync import NOTHING, Sync
from recur.kube.client import ApiError, Kube, path
from recur.liveness import Liveness
from recur.settings import Settings, Unusable
from recur.tasks import cancel

_WATCH_SECONDS = 30
_SILENT_AFTER = 90


async def check_access(kube: Kube, settings: Settings) -> None:
    """Raises Unusable, or the API server's own refusal, if the watch would not work."""
    for namespace in settings.namespaces or [""]:
        for plural, selector in ((api.PLURAL, settings.label_selector), (api.CALENDAR_PLURAL, "")):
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


async def watch(
    kube: Kube,
    intake: Intake,
    sync: Sync,
    settings: Settings,
    liveness: Liveness,
    take_signals: Callable[[], None],
) -> None:
    """Runs kopf, and starts it again whenever it ends or falls silent."""
    while True:
        sync.reset()
        # Not kopf.operator(): on its way out that cancels every task in the process.
        tasks = await kopf.spawn_tasks(
            registry=_registry(kube, intake, sync),
            settings=_kopf_settings(settings),
            standalone=True,
            clusterwide=not settings.namespaces,
            namespaces=settings.namespaces,
            identity="recur",  # type: ignore[arg-type]
        )
        take_signals()  # kopf has just taken them
        try:
            while not any(task.done() for task in tasks) and sync.silence() < _SILENT_AFTER:
                liveness.mark("watch")
                await asyncio.wait(tasks, timeout=10, return_when=asyncio.FIRST_COMPLETED)
            log.warning("The watch stopped and is being started again")
        finally:
            sync.reset()
            ending = [*sync.watchers(), *tasks]  # when one watcher fails, kopf forgets the others
            await cancel(ending)
            await asyncio.gather(*ending, return_exceptions=True)
        await asyncio.sleep(1)


def _registry(kube: Kube, intake: Intake, sync: Sync) -> kopf.OperatorRegistry:
    """Only `on.event`: the other kinds of handler add finalizers and annotations, and are 15 times slower."""
    registry = kopf.OperatorRegistry()

    @kopf.on.login(registry=registry)
    async def login(**_: Any) -> kopf.AiohttpSession:
        return kopf.AiohttpSession(server=kube.server, aiohttp_session=kube.session(sync.observe))

    @kopf.on.event(api.GROUP, api.VERSION, api.PLURAL, registry=registry)
    async def job_changed(event: Any, **_: Any) -> None:
        if event["type"] == "DELETED":
            intake.job_deleted(event["object"])
        else:
            intake.job_changed(event["object"])

    @kopf.on.event(api.GROUP, api.VERSION, api.CALENDAR_PLURAL, registry=registry)
    async def calendar_changed(event: Any, namespace: Any, name: Any, **_: Any) -> None:
        intake.calendar_changed(namespace, name, None if event["type"] == "DELETED" else event["object"])

    return registry


def _kopf_settings(settings: Settings) -> kopf.OperatorSettings:
    chosen = kopf.OperatorSettings()
    chosen.process.ultimate_exiting_timeout = None  # or restarting it would set a timer to kill the process
    chosen.posting.enabled = False
    chosen.scanning.disabled = True
    chosen.queueing.idle_timeout = 0.05
    chosen.queueing.exit_timeout = 0.2
    chosen.watching.server_timeout = _WATCH_SECONDS
    chosen.watching.client_timeout = _WATCH_SECONDS + 10
    chosen.networking.request_timeout = None  # it would take in the whole listing; silence is watched instead
    chosen.networking.connect_timeout = 3
    chosen.networking.error_backoffs = [0.5] * 120
    if settings.label_selector:
        chosen.watching.label_selectors[api.GROUP, api.VERSION, api.PLURAL] = settings.label_selector
    return chosen

"""The cluster as a command sees it: one request after another, with the user's own rights."""

from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Self
lazy import asyncio

from recur import api
from recur.cli.output import Failure, note
from recur.service.patches import Object, is_applied
from recur.settings import Unusable
lazy from recur.kube import client

_OUTAGE_WAIT = 30  # seconds for which one request waits out an outage of the API server


class Refused(Failure):
    """The API server refused a request, or did not answer it."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Cluster:
    """A blocking client for the API server, which turns its errors into failures of the command."""

    def __init__(
        self,
        context: str | None,
        namespace: str | None,
        kubeconfig: str | None,
        outage_wait: float = _OUTAGE_WAIT,
    ) -> None:
        self._runner, self.outage_wait = asyncio.Runner(), outage_wait
        try:
            self._kube = self._wait(lambda: client.Kube.connect(kubeconfig, context))
        except Failure:
            self._runner.close()
            raise
        self.namespace = namespace or self._kube.namespace

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._runner.run(self._kube.close())
        self._runner.close()

    def _wait[T](self, request: Callable[[], Coroutine[Any, Any, T]]) -> T:
        def on_wait(error: Exception) -> None:
            note(f"Warning: {error}; trying again for {self.outage_wait:.0f}s")

        try:
            return self._runner.run(client.through_outage(request, self.outage_wait, on_wait))
        except client.ApiError as error:
            raise Refused(error.status, str(error)) from None
        except Unusable as error:
            raise Failure(str(error)) from None

    def _plural(self, api_version: str, kind: str) -> str:
        if api_version == api.API_VERSION:
            return api.PLURAL if kind == api.KIND else api.CALENDAR_PLURAL
        served = self._wait(lambda: self._kube.describe(api_version, kind))
        if served is None:
            raise Failure(f"the cluster has no kind {kind} in {api_version}")
        return str(served["name"])

    def find(self, kind: str, namespace: str, name: str) -> Object | None:
        """A RecurringJob or a Calendar, if it exists."""
        place = api.API_VERSION, self._plural(api.API_VERSION, kind), namespace, name
        try:
            return self._wait(lambda: self._kube.request("GET", client.path(*place)))
        except Refused as error:
            if error.status == 404:
                return None
            raise

    def job(self, name: str) -> Object:
        found = self.find(api.KIND, self.namespace, name.removeprefix("rj/"))
        if found is None:
            raise Failure(
                f"there is no RecurringJob {name} in namespace {self.namespace}; see kubectl get rj -A"
            )
        return found

    def objects(self, api_version: str, kind: str, namespace: str | None, selector: str) -> list[Object]:
        place = api_version, self._plural(api_version, kind), namespace
        try:
            found = self._wait(lambda: self._kube.list(client.path(*place), selector))
        except Refused as error:
            if error.status == 404:
                raise Failure(f"the cluster has no kind {kind} in {api_version}; install its CRD") from None
            raise
        return [{"apiVersion": api_version, "kind": kind} | item for item in found]

    def jobs(self, names: Sequence[str] = (), selector: str = "", everywhere: bool = False) -> list[Object]:
        if names and (selector or everywhere):
            raise Failure("give either names, or -l and -A, but not both")
        if names:
            return [self.job(name) for name in dict.fromkeys(names)]
        return self.objects(api.API_VERSION, api.KIND, None if everywhere else self.namespace, selector)

    def _write(self, method: str, target: Object, name: str | None, body: Object, dry_run: bool) -> Object:
        version = target["apiVersion"]
        place = version, self._plural(version, target["kind"]), target["metadata"]["namespace"], name
        params = {"fieldManager": "recur-cli"} | ({"dryRun": "All"} if dry_run else {})
        content = client.MERGE_PATCH if method == "PATCH" else "application/json"
        tries = 0

        async def send() -> Object:
            nonlocal tries
            tries += 1
            try:
                collection_or_object = client.path(*place)
                return await self._kube.request(
                    method, collection_or_object, body, params=params, content_type=content
                )
            except client.ApiError as error:
                if error.status == 409 and tries > 1:  # the conflict may be with a try whose answer was lost
                    own = client.path(*place[:3], target["metadata"]["name"])
                    if is_applied(stored := await self._kube.request("GET", own), body):
                        return stored
                raise

        return self._wait(send)

    def create(self, new: Object, dry_run: bool = False) -> Object:
        return self._write("POST", new, None, new, dry_run)

    def patch(self, target: Object, patch: Object, dry_run: bool = False) -> Object:
        """Sends a JSON merge patch."""
        return self._write("PATCH", target, target["metadata"]["name"], patch, dry_run)

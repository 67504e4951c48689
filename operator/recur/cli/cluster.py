"""The cluster as a command sees it: blocking calls, with the user's own rights."""

from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from typing import Any, NamedTuple, Self
lazy import asyncio

from recur import api
from recur.cli.output import Failure, note, progress
from recur.service.patches import Object, is_applied
from recur.settings import Unusable
lazy from recur.kube import client

_AT_ONCE = 128  # writes; with fewer, the operator's answers to them take much of the API server's time
_OUTAGE_WAIT = 30  # seconds for which one request waits out an outage of the API server


class Refused(Failure):
    """The API server refused a request, or did not answer it."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Write(NamedTuple):
    """A JSON merge patch of an object, or its creation if there is no patch."""

    target: Object
    patch: Object | None = None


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
        return self._runner.run(self._patiently(request))

    async def _patiently[T](self, request: Callable[[], Coroutine[Any, Any, T]], quiet: bool = False) -> T:
        def on_wait(error: Exception) -> None:
            note(f"Warning: {error}; trying again for {self.outage_wait:.0f}s")

        try:
            return await client.through_outage(request, self.outage_wait, None if quiet else on_wait)
        except client.ApiError as error:
            raise Refused(error.status, str(error)) from None
        except Unusable as error:
            raise Failure(str(error)) from None

    def _plural(self, api_version: str, kind: str) -> str:
        if api_version == api.API_VERSION and kind in api.PLURALS:
            return api.PLURALS[kind]
        served = self._wait(lambda: self._kube.describe(api_version, kind))
        if served is None:
            raise Failure(f"the cluster has no kind {kind} in {api_version}")
        return str(served["name"])

    def find(self, kind: str, namespace: str, name: str) -> Object | None:
        """An object of one of Recur's kinds, if it exists."""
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

    def _sender(self, write: Write, dry_run: bool) -> Callable[[], Coroutine[Any, Any, Object]]:
        """What it returns has at least the object's metadata."""
        target, patch = write
        version, metadata = target["apiVersion"], target["metadata"]
        collection = version, self._plural(version, target["kind"]), metadata["namespace"]
        params = {"fieldManager": "recur-cli"} | ({"dryRun": "All"} if dry_run else {})
        request = partial(self._kube.request, params=params, metadata_only=True)
        tries = 0

        async def send() -> Object:
            nonlocal tries
            tries += 1
            own = client.path(*collection, metadata["name"])
            try:
                if patch is None:
                    return await request("POST", client.path(*collection), target)
                return await request("PATCH", own, patch, content_type=client.MERGE_PATCH)
            except client.ApiError as error:
                # The conflict may be with a try whose answer was lost.
                if error.status == 409 and tries > 1:
                    stored = await self._kube.request("GET", own)
                    if is_applied(stored, patch or target):
                        return stored
                raise

        return send

    def create(self, new: Object, dry_run: bool = False) -> Object:
        return self._wait(self._sender(Write(new), dry_run))

    def patch(self, target: Object, patch: Object, dry_run: bool = False) -> Object:
        return self._wait(self._sender(Write(target, patch), dry_run))

    def write_all(self, writes: Sequence[Write], dry_run: bool) -> list[Refused | None]:
        """Makes them in parallel, with a progress bar on a terminal. Returns each one's error, if any."""
        senders = enumerate([self._sender(write, dry_run) for write in writes])
        errors: list[Refused | None] = [None] * len(writes)

        async def work(advance: Callable[[int], None], quiet: bool) -> None:
            for index, send in senders:
                try:
                    await self._patiently(send, quiet)
                except Refused as error:
                    errors[index] = error
                    if error.status == 0:  # the others would each wait for as long
                        for later, _ in senders:
                            errors[later] = error
                advance(1)

        async def work_together() -> None:
            with progress(len(writes)) as advance:
                await asyncio.gather(*(work(advance, quiet=number > 0) for number in range(_AT_ONCE)))

        self._runner.run(work_together())
        return errors

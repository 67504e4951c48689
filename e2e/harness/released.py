"""The last release, taken from git, for tests of upgrading from it."""

import json
import subprocess
import sys

from e2e.harness.process import eventually
from e2e.harness.tools import CACHE, ROOT
from recur.api.values import instant

COMMIT = "cb8168e"  # 0.1.0
_PRELUDE = """
import os, recur
assert recur.__file__.startswith(os.environ["PYTHONPATH"]), f"{recur.__file__} is not the release"
"""
_OPERATOR = """
from recur.cli.main import main
main(["operator"])
"""
_FIELDS = """
import json
from recur.model import Attempt, Record, Request, Run, State
print(json.dumps({c.__name__: c.__struct_encode_fields__ for c in (State, Attempt, Run, Request, Record)}))
"""


def checkout():
    """A folder with the release's files."""
    folder = CACHE / f"release-{COMMIT}"
    if not (folder / "complete").exists():
        folder.mkdir(parents=True, exist_ok=True)
        files = subprocess.check_output(["git", "-c", f"safe.directory={ROOT}", "archive", COMMIT], cwd=ROOT)
        subprocess.run(["tar", "-xC", folder], input=files, check=True)
        (folder / "complete").touch()
    return folder


def start(install, **settings):
    """Starts a replica of the release, on this environment's libraries, and waits until it is ready."""
    settings = {"resume_after": "0"} | settings  # as the release's chart sets it
    return install.start(command=_python(_OPERATOR), env=_environment(), **settings)


def stored_fields():
    """Every field that the release can put in a job's document, as `Class.storedName`."""
    classes = json.loads(subprocess.check_output(_python(_FIELDS), env=_environment()))
    return {f"{name}.{field}" for name, fields in classes.items() for field in fields}


def fields_in(documents):
    """Those of `stored_fields` that the documents use, and any others."""
    attempts = [attempt for document in documents for attempt in document.get("attempts", [])]
    parts = {"State": documents, "Attempt": attempts}
    for kind, field in (("Run", "waiting"), ("Request", "requests"), ("Record", "records")):
        parts[kind] = [part for document in documents for part in document.get(field, [])]
    parts["Run"] += [attempt["run"] for attempt in attempts]
    return {f"{kind}.{field}" for kind, found in parts.items() for part in found for field in part}


def apply_crds(cluster, checkout):
    cluster.kubectl("apply", "--server-side", "-f", checkout / "crds")
    cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")


class Stage:
    """Jobs that each call the path of their name. What blocks them lasts until `unblock`."""

    def __init__(self, space, receiver):
        self.space, self.receiver, self.status, self._holds = space, receiver, space.status, []

    def create(self, name, asks=None, answer=200, **spec):
        self.receiver.answers.setdefault(f"/{name}", answer)
        http = {"url": f"{self.receiver.url}/{name}", "timeout": "5m"} | spec.pop("http", {})
        self.space.create(name, asks, http=http, **spec)

    def hold(self, name):
        self._holds.append(self.receiver.hold(f"/{name}"))
        return self._holds[-1]

    def unblock(self):
        self.space.secret("late", {"token": "t"})
        self.receiver.answers.clear()
        for hold in self._holds:
            hold.set()

    def calendar(self, name, **spec):
        kind = {"apiVersion": "recur.dev/v1", "kind": "Calendar"}
        self.space.apply(kind | {"metadata": {"name": name}, "spec": spec})

    def stored(self, name, *fields):
        """The job's document, once it has those fields."""
        query = {"name": name} | {field: {"$exists": True} for field in fields}
        return eventually(lambda: self.space.database.jobs.find_one(query))

    def sent(self, name):
        """The occurrence of each request that has arrived."""
        return [int(instant(arrival.scheduled)) for arrival in self.receiver.of(name)]

    def outcomes(self, name):
        return [record["outcome"] for record in self.space.records(name)]


def _python(code):
    """A command that fails if `recur` is imported from anywhere but the release."""
    return [sys.executable, "-c", _PRELUDE + code]


def _environment():
    return {"PYTHONPATH": str(checkout() / "operator")}

"""One namespace, as a test works in it."""

import base64
import subprocess
import time

from e2e.harness.cluster import MERGE
from e2e.harness.operator import RECUR, clean_environment
from e2e.harness.process import eventually
from recur.api.values import stamp

ONCE = {"maxAttempts": 1}


def from_secret(name, key):
    return {"secretKeyRef": {"name": name, "key": key}}


def soon(seconds=0):
    """An instant that many seconds from now."""
    return stamp(time.time() + seconds)


def condition(status, kind):
    """A condition as (status, reason), or None."""
    found = [c for c in status.get("conditions", []) if c["type"] == kind]
    return (found[0]["status"], found[0]["reason"]) if found else None


def job_template(**container):
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox", **container}]}
    return {"spec": {"backoffLimit": 0, "template": {"spec": pod}}}


class Space:
    """`labels` go on every job, and choose the operator that serves it; `database` is that operator's."""

    def __init__(self, cluster, name, database, labels=None):
        self.cluster, self.name, self.database, self.labels = cluster, name, database, labels or {}
        self.api = cluster.api
        self.jobs = f"/apis/recur.dev/v1/namespaces/{name}/recurringjobs"
        self.queues, self.requests = (
            self.jobs.replace("recurringjobs", p) for p in ("runqueues", "runrequests")
        )
        cluster.create_namespace(name)

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl("-n", self.name, *arguments, **options)

    def apply(self, *objects):
        self.kubectl("apply", "-f", "-", input={"apiVersion": "v1", "kind": "List", "items": objects})

    def recur(self, *arguments, input=None, env=None):
        """Runs the CLI as admin, in this namespace."""
        kubeconfig = self.cluster.write_kubeconfig(f"admin-{self.name}", self.cluster.token, self.name)
        env = clean_environment() | {"KUBECONFIG": str(kubeconfig)} | (env or {})
        return subprocess.run([RECUR, *arguments], input=input, env=env, capture_output=True, text=True)

    def manifest(self, name, annotations=None, **spec):
        metadata = {"name": name, "labels": self.labels, "annotations": annotations or {}}
        return {"apiVersion": "recur.dev/v1", "kind": "RecurringJob", "metadata": metadata, "spec": spec}

    def create(self, name, annotations=None, **spec):
        return _json(self.api.post(self.jobs, json=self.manifest(name, annotations, **spec)))

    def queue(self, name, **spec):
        metadata = {"name": name, "labels": self.labels}
        self.apply({"apiVersion": "recur.dev/v1", "kind": "RunQueue", "metadata": metadata, "spec": spec})

    def request_manifest(self, job, **spec):
        head = {"apiVersion": "recur.dev/v1", "kind": "RunRequest", "metadata": {"generateName": "request-"}}
        return head | {"spec": {"job": job, **spec}}

    def request(self, job, **spec):
        """Creates a RunRequest, and returns its name."""
        return _json(self.api.post(self.requests, json=self.request_manifest(job, **spec)))["metadata"][
            "name"
        ]

    def request_status(self, name, field="completionTime", timeout=40):
        """A RunRequest's status, once it has that field."""

        def reached():
            status = _json(self.api.get(f"{self.requests}/{name}"))["status"]
            return status if field in status else None

        return eventually(reached, timeout, interval=0.05)

    def ask(self, job, **spec):
        """Makes a RunRequest, and returns its last status."""
        return self.request_status(self.request(job, **spec))

    def first_record(self, name, **spec):
        """Runs one attempt, and returns what status says of it."""
        self.create(name, runAt=soon(), **{"retry": ONCE} | spec)
        return self.status(name, lambda status: "recentRuns" in status)["recentRuns"][-1]

    def fire(self, name, **http):
        return self.first_record(name, http=http)

    def edit(self, name, **spec):
        """Merges into the spec; None removes a field."""
        return _json(self.api.patch(f"{self.jobs}/{name}", json={"spec": spec}, headers=MERGE))

    def annotate(self, name, annotations):
        patch = {"metadata": {"annotations": annotations}}
        return _json(self.api.patch(f"{self.jobs}/{name}", json=patch, headers=MERGE))

    def delete(self, name):
        _json(self.api.delete(f"{self.jobs}/{name}"))

    def get(self, name):
        return _json(self.api.get(f"{self.jobs}/{name}"))

    def status(self, name, check=None, timeout=40, **fields):
        """The status, once it describes the current spec, has those fields and passes the check."""
        job = {}

        def reached():
            job.update(self.get(name))
            status = job["status"]
            current = status["observedGeneration"] == job["metadata"]["generation"]
            return current and fields.items() <= status.items() and (check is None or check(status))

        try:
            eventually(reached, timeout)
        except AssertionError:
            raise AssertionError(f"{name} never got {fields or 'there'}: {job.get('status')}") from None
        return job["status"]

    def records(self, name, **match):
        """The job's history, oldest first, once it has caught up with the job's document."""
        for job in self.database.jobs.find({"namespace": self.name, "name": name}):
            for newest in job.get("records", [])[-1:]:
                count = {"count": {"$gte": newest["count"]}} if "count" in newest else {}
                eventually(lambda query={"_id": newest["id"]} | count: self.database.runs.find_one(query))
        found = self.database.runs.find({"namespace": self.name, "name": name, **match})
        return sorted(found, key=lambda record: record["sequence"])

    def events(self, name):
        """The job's events, as (type, reason)."""
        found = _json(self.api.get(f"/api/v1/namespaces/{self.name}/events"))["items"]
        return [(e["type"], e["reason"]) for e in found if e["involvedObject"]["name"] == name]

    def places_with(self, operator, *values):
        """Where any of the values is stored or shown."""
        places = {
            name: str(list(self.database[name].find())) for name in self.database.list_collection_names()
        }
        places["cluster"] = self.kubectl("get", "rj,events", "-o=json").stdout
        places |= {"log": operator.log.read_text(), "metrics": operator.get("/metrics").text}
        return [place for place, text in places.items() if any(v.lower() in text.lower() for v in values)]

    def secret(self, name, data):
        encoded = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
        self.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": encoded})

    def grant(self, verbs, group, *resources, account="recur-runner"):
        """Gives a ServiceAccount rights in this namespace."""
        rbac, metadata = "rbac.authorization.k8s.io", {"name": f"{account}-{resources[0]}"}
        role = {"kind": "Role", "rules": [{"apiGroups": [group], "resources": resources, "verbs": verbs}]}
        binding = {
            "kind": "RoleBinding",
            "roleRef": {"apiGroup": rbac, "kind": "Role", **metadata},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": self.name}],
        }
        self.apply(
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}},
            *({"apiVersion": f"{rbac}/v1", "metadata": metadata, **part} for part in (role, binding)),
        )

    def objects(self, collection="/apis/batch/v1/jobs"):
        """What jobs have created here, oldest occurrence first."""
        root, _, plural = collection.rpartition("/")
        found = self.api.get(f"{root}/namespaces/{self.name}/{plural}?labelSelector=recur.dev/series")
        return sorted(
            _json(found)["items"], key=lambda o: o["metadata"]["annotations"]["recur.dev/scheduled-time"]
        )

    def finish(self, job, phase="Succeeded"):
        """Ends a Job's pod as a kubelet would, so that the Job controller finishes the Job."""
        pods = f"/api/v1/namespaces/{self.name}/pods"
        selector = {"labelSelector": f"job-name={job['metadata']['name']}"}
        for pod in eventually(lambda: _json(self.api.get(pods, params=selector))["items"]):
            patch = {"status": {"phase": phase}}
            _json(self.api.patch(f"{pods}/{pod['metadata']['name']}/status", json=patch, headers=MERGE))


def _json(answer):
    assert answer.is_success, answer.text
    return answer.json()

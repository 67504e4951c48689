"""The real scheduler in virtual time, for tests that set up a few jobs by hand."""

from types import SimpleNamespace

from e2e.simulation.nemesis import until
from e2e.simulation.trial import World


class Scene(World):
    """One install, whose receiver answers at once."""

    def __init__(self, replicas=1, **settings):
        super().__init__(seed=1)
        self.seat = self.install(replicas, **settings)[0]
        self.stored = self.databases[0]

    def create(self, name, namespace="shop", slowest=0, failure_rate=0, **spec):
        self.receivers.lives[f"/{name}"] = SimpleNamespace(slowest=slowest, failure_rate=failure_rate)
        spec |= {} if "jobTemplate" in spec else {"http": {"url": f"http://receiver/{name}"}}
        self.call("POST", "", {"metadata": {"name": name}, "spec": spec}, namespace)

    def call(self, method, path, body=None, namespace="shop"):
        return self.api_server.request(method, f"/namespaces/{namespace}/recurringjobs{path}", body)

    def queue(self, name, **spec):
        self.api_server.request(
            "POST", "/namespaces/shop/runqueues", {"metadata": {"name": name}, "spec": spec}
        )

    def request(self, job, **spec):
        """Creates a RunRequest, and returns its name."""
        body = {"metadata": {"name": f"request-{next(self.serial)}"}, "spec": {"job": job, **spec}}
        return self.api_server.request("POST", "/namespaces/shop/runrequests", body)["metadata"]["name"]

    def status(self, plural, name):
        return self.api_server.objects[plural]["shop", name]["status"]

    async def result(self, name, at_most=60):
        """A RunRequest's phase and reason, once it has finished."""
        await until(lambda: "completionTime" in self.status("runrequests", name), at_most)
        status = self.status("runrequests", name)
        return status.get("phase"), status.get("reason")

    async def leader(self):
        return await until(lambda: next((seat for seat in self.seats if seat.leading), None), 60)

    def arrivals(self, name):
        return [arrival for arrival in self.receivers.arrivals if arrival.path == f"/{name}"]

    def records(self):
        return [
            (r.outcome, r.reason, r.final) for of_job in self.stored.runs.values() for r in of_job.values()
        ]

    def play(self, scenario):
        self.run(scenario)
        assert self.log == self.loop.errors == []

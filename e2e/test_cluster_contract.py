"""What the scheduler relies on in the API server. The real one and the simulation's pass the same tests."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from e2e.harness.space import Space
from e2e.simulation.cluster import ApiServer
from e2e.simulation.trial import settings
from recur.kube.client import JSON_PATCH, MERGE_PATCH, ApiError, Kube
from recur.kube.lease import Lease
from recur.model import State
from recur.scheduler.handover import locate, release


@pytest.fixture(params=["stand-in", "real"])
def api(request):
    with asyncio.Runner() as runner:
        namespace = f"contract-{time.time_ns()}"
        if request.param == "real":
            cluster = request.getfixturevalue("cluster")
            Space(cluster, namespace, None)
            kube = runner.run(Kube.connect(str(cluster.write_kubeconfig(namespace, cluster.token))))
        else:
            server = ApiServer(time.time)

            async def send(method, path, body=None, params=None, content_type=None, **_):
                return server.request(method, path, body, params, content_type)

            kube = SimpleNamespace(request=send)
        jobs = f"/apis/recur.dev/v1/namespaces/{namespace}/recurringjobs"

        def call(method, path="/job", body=None, **options):
            kind = (
                JSON_PATCH
                if isinstance(body, list)
                else MERGE_PATCH
                if method == "PATCH"
                else "application/json"
            )
            try:
                return runner.run(kube.request(method, jobs + path, body, content_type=kind, **options))
            except ApiError as error:
                return error.status

        spec = {"schedule": "@manual", "http": {"url": "http://receiver"}}
        metadata = {"name": "job", "labels": {"install": "none"}}  # so that no operator serves it
        manifest = {"apiVersion": "recur.dev/v1", "kind": "RecurringJob", "metadata": metadata, "spec": spec}
        job = call("POST", "", manifest)
        yield SimpleNamespace(
            call=call, kube=kube, run=runner.run, namespace=namespace, job=job, manifest=manifest
        )
        if request.param == "real":
            runner.run(kube.close())


def test_only_a_change_of_spec_makes_a_generation_and_only_the_subresource_writes_status(api):
    assert (api.job["metadata"]["generation"], api.job["status"]) == (1, {"observedGeneration": -1})
    assert api.call("POST", "", api.manifest) == 409
    both = {"spec": {"priority": 1}, "status": {"runCount": 5}}
    after = api.call("PATCH", "/job/status", both)
    assert (after["metadata"]["generation"], after["status"]["runCount"]) == (1, 5)
    after = api.call("PATCH", body={"metadata": {"labels": {"a": "b"}}, "status": {"runCount": 6}})
    assert (after["metadata"]["generation"], after["status"]["runCount"]) == (1, 5)
    after = api.call("PATCH", body=both)
    assert after["metadata"]["generation"] == 2
    assert any("f:spec" in entry["fieldsV1"] for entry in after["metadata"]["managedFields"])
    assert api.call("PATCH", body=both) == after


def test_a_test_for_null_passes_only_while_the_field_is_absent(api):
    def claim(expected, name):
        test = {"op": "test", "path": "/status/servedBy", "value": expected}
        answer = api.call(
            "PATCH", "/job/status", [test, {"op": "add", "path": "/status", "value": {"servedBy": name}}]
        )
        return answer if isinstance(answer, int) else answer["status"]["servedBy"]

    assert [claim("a", "x"), claim(None, "a"), claim(None, "b"), claim("b", "b"), claim("a", "c")] == [
        422,
        "a",
        422,
        422,
        "c",
    ]


def test_a_deletion_keeps_to_its_precondition_and_a_new_job_has_a_new_uid(api):
    stale = {"preconditions": {"resourceVersion": api.job["metadata"]["resourceVersion"]}}
    api.call("PATCH", body={"spec": {"priority": 1}})
    assert api.call("DELETE", body=stale) == 409
    api.call("DELETE")
    assert api.call("GET") == api.call("DELETE") == 404
    assert api.call("POST", "", api.manifest)["metadata"]["uid"] != api.job["metadata"]["uid"]


def test_of_two_writes_to_one_version_of_a_lease_the_second_fails(api):
    one, two = (Lease(api.kube, api.namespace, "recur") for _ in range(2))
    api.run(one.read())
    api.run(two.read())
    assert (one.uid, one.holder) == (two.uid, "")
    api.run(one.write_if_unchanged("one", (3, 4)))
    with pytest.raises(ApiError) as refused:
        api.run(two.write_if_unchanged("two", (0, 0)))
    api.run(two.read())
    assert (refused.value.status, two.holder, two.mark, two.uid) == (409, "one", (3, 4), one.uid)


def test_a_job_is_located_and_released_only_as_it_was_found(api):
    state = State(api.job["metadata"]["uid"], api.namespace, "job", served_by="recur/a")
    api.call("PATCH", "/job/status", {"status": {"servedBy": "recur/a", "wantedBy": "recur/b"}})

    def find(selector="install!=none"):
        return api.run(locate(api.kube, state, settings(label_selector=selector)))

    assert find("install=none") is None
    found = find()
    assert found.fate == "Unselected" and "wantedBy" not in api.call("GET")["status"]
    api.call("PATCH", body={"spec": {"priority": 1}})
    assert api.run(release(api.kube, state, (), found.resource_version)) is None
    assert api.run(release(api.kube, state, (), find().resource_version)).fate == find().fate == "Released"
    assert api.call("GET")["status"].keys() & {"servedBy", "handover"} == {"handover"}
    api.call("DELETE")
    assert find().fate == "Deleted"


def test_a_json_patch_that_names_an_older_version_conflicts(api):
    def write(version):
        names = {"op": "add", "path": "/metadata/resourceVersion", "value": version}
        return api.call(
            "PATCH", "/job/status", [names, {"op": "add", "path": "/status", "value": {"runCount": 1}}]
        )

    first = api.job["metadata"]["resourceVersion"]
    assert int(write(first)["metadata"]["resourceVersion"]) > int(first)
    assert write(first) == 409

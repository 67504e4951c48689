"""The API server's refusals are told apart by their Status objects."""

import asyncio
import json

import pytest
from aiohttp import web

from e2e.harness.process import eventually
from e2e.harness.space import Space, job_template
from e2e.harness.webhook import webhook
from recur.actions import refusals
from recur.kube.client import MERGE_PATCH, ApiError, Kube, path

JOB = {"metadata": {"name": "job"}, **job_template()}


@pytest.fixture
def place(cluster, request):
    """A namespace that no operator serves."""
    return Space(cluster, request.node.name.replace("_", "-")[:60].rstrip("-"), None)


def refusal(place, method="POST", name=None, body=JOB, kubeconfig=None, subresource="", **options):
    """Sends a request about a Job, and returns its error if it has one."""

    async def send():
        kube = await Kube.connect(str(kubeconfig or place.cluster.kubeconfig))
        try:
            where = path("batch/v1", "jobs", place.name, name) + subresource
            await kube.request(method, where, body, **options)
        except ApiError as error:
            return error
        finally:
            await kube.close()

    return asyncio.run(send())


def verdicts(error):
    return {
        "unauthorized": refusals.is_unauthorized(error, "create", "jobs"),
        "quota": refusals.is_over_quota(error),
        "infrastructure": refusals.is_infrastructure_error(error, "jobs"),
    }


def test_a_taken_name_and_a_bad_object_have_reasons(place):
    assert refusal(place) is None
    assert refusal(place).reason == "AlreadyExists"
    invalid = refusal(place, body={"metadata": {"name": "empty"}})
    assert (invalid.reason, any(verdicts(invalid).values())) == ("Invalid", False)


def test_a_missing_right_is_recognised_for_each_verb(place):
    user = {"impersonate": f"system:serviceaccount:{place.name}:runner"}
    assert verdicts(refusal(place, **user)) == {"unauthorized": True, "quota": False, "infrastructure": True}
    patch = refusal(place, "PATCH", "job", {}, subresource="/status", content_type=MERGE_PATCH, **user)
    assert refusals.is_unauthorized(patch, "patch", "jobs")
    for verb, method, name in (("get", "GET", "job"), ("list", "GET", None), ("delete", "DELETE", "job")):
        error = refusal(place, method, name, None, **user)
        assert refusals.is_unauthorized(error, verb, "jobs")
        assert not refusals.is_impersonation_refused(error, "runner")


def test_refused_impersonation_is_not_the_accounts_fault(place):
    place.kubectl("create", "serviceaccount", "plain")
    token = place.cluster.service_account_token(place.name, "plain")
    kubeconfig = place.cluster.write_kubeconfig("plain", token)
    error = refusal(place, kubeconfig=kubeconfig, impersonate=f"system:serviceaccount:{place.name}:runner")
    assert refusals.is_impersonation_refused(error, "runner")
    assert not refusals.is_unauthorized(error, "create", "jobs")


def test_a_full_quota_is_not_a_missing_right(place):
    place.kubectl("create", "quota", "none", "--hard=count/jobs.batch=0")
    error = eventually(lambda: refusal(place, params={"dryRun": "All"}))
    assert verdicts(error) == {"unauthorized": False, "quota": True, "infrastructure": True}


def test_a_terminating_namespace_is_no_fault_of_the_template(place):
    held = {"name": "held", "finalizers": ["example.com/hold"]}
    place.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": held})
    place.kubectl("delete", "namespace", place.name, "--wait=false")
    error = eventually(lambda: refusal(place, params={"dryRun": "All"}))
    assert verdicts(error) == {"unauthorized": False, "quota": False, "infrastructure": True}


def test_a_webhooks_denial_is_the_templates_fault_whatever_it_says(place):
    async def deny(_):
        status = {"code": 403, "reason": "Forbidden", "message": "cannot create resource being terminated"}
        uid = json.loads(hook.arrivals[-1].body)["request"]["uid"]
        response = {"uid": uid, "allowed": False, "status": status}
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
        return web.json_response(review)

    with webhook(place, "batch", "jobs", "CREATE") as hook:
        hook.answers["/"] = deny
        error = eventually(lambda: refusal(place, body=JOB | {"metadata": {"generateName": "job-"}}))
    assert (error.reason, any(verdicts(error).values())) == ("Forbidden", False)

"""RunRequests: runs with parameters, retries and cancels, for each action."""

import json
import signal
from urllib.parse import parse_qs, unquote

import pytest

from e2e.harness.cluster import MERGE
from e2e.harness.process import eventually
from e2e.harness.receiver import answer
from e2e.harness.space import ONCE, job_template, soon
from recur.api.request import MOST_OPEN

USE = "$(RECUR_PARAM_CUSTOMER)"
HOSTILE = '../a b&c="d"}$(RECUR_RUN_ID)$(HOME)'
MANUAL = {"schedule": "@manual", "parameters": [{"name": "customer", "default": "all"}]}
NO_SUCH_RUN = "00000000-0000-8000-a000-000000000000"
MAPS = "/api/v1/configmaps"


def result(status):
    return status["phase"], status["reason"]


def test_quick_requests_each_run_once_with_their_own_values(space, receiver):
    http = {"url": f"{receiver.url}/{USE}?q={USE}", "headers": [{"name": "Who", "value": USE}], "json": [USE]}
    space.create("job", **MANUAL, http=http)
    values = [HOSTILE, *map(str, range(20))]
    names = [space.request("job", parameters={"customer": value}, reason="ticket 881") for value in values]
    space.kubectl("wait", "--for=condition=Succeeded", "runrequests", "--all")
    assert [arrival.headers["Who"] for arrival in receiver.arrivals] == values
    first, status = receiver.arrivals[0], space.request_status(names[0])
    path, _, query = first.path.partition("?")
    assert list(map(unquote, path.split("/"))) == ["", HOSTILE] and parse_qs(query) == {"q": [HOSTILE]}
    assert json.loads(first.body) == [HOSTILE]
    assert (status["runId"], status["succeeded"], status["recentRuns"][0]["httpStatus"]) == (
        first.run_id,
        1,
        200,
    )
    record = space.records("job")[0]
    assert (record["parameters"], record["requestReason"]) == ({"customer": HOSTILE}, "ticket 881")
    assert (
        result(space.ask("job")) == ("Succeeded", "Succeeded")
        and receiver.arrivals[-1].headers["Who"] == "all"
    )
    assert space.get("job")["metadata"]["generation"] == 1


def test_a_value_reaches_a_job_an_object_and_a_patch(space):
    space.grant(["create", "patch"], "", "configmaps")
    space.kubectl("create", "configmap", "patched")
    kind, data = {"apiVersion": "v1", "kind": "ConfigMap"}, {"data": {"who": USE}}
    space.create("job", **MANUAL, jobTemplate=job_template())
    space.create("object", **MANUAL, resource={"template": kind | data})
    space.create("patch", **MANUAL, patch={"target": kind | {"name": "patched"}, "merge": data})
    names = [space.request(job, parameters={"customer": HOSTILE}) for job in ("job", "object", "patch")]
    (made,) = eventually(space.objects)
    env = made["spec"]["template"]["spec"]["containers"][0]["env"]
    assert {"name": "RECUR_PARAM_CUSTOMER", "value": HOSTILE.replace("$", "$$")} in env
    space.finish(made)
    assert [space.request_status(name)["phase"] for name in names] == ["Succeeded"] * 3
    assert space.objects(MAPS)[0]["data"] == {"who": HOSTILE}
    assert space.kubectl("get", "configmap", "patched", "-o=jsonpath={.data.who}").stdout == HOSTILE


def test_a_bad_request_is_refused_with_its_cause(space, receiver):
    declared = [{"name": "format", "default": "pdf", "values": ["pdf", "csv"]}]
    space.create("job", schedule="0 9 * * *", suspend=True, parameters=declared, http={"url": receiver.url})
    space.create("broken", schedule="0 0 30 2 *", http={"url": receiver.url})
    cases = [
        ("absent", {}, "JobNotFound", "no RecurringJob absent"),
        ("broken", {}, "JobInvalid", "spec is invalid"),
        ("job", {"parameters": {"fromat": "csv"}}, "InvalidParameters", "did you mean format?"),
        ("job", {"parameters": {"format": "doc"}}, "InvalidParameters", "allows: pdf, csv"),
        ("job", {"parameters": {"format": "x" * 5000}}, "InvalidSpec", "the limit is 4096"),
        ("job", {"parameters": {"$where.\0": ""}}, "InvalidSpec", "is no name"),
        ("job", {"retry": NO_SUCH_RUN}, "UnknownRun", "no failed or missed run"),
        ("job", {"cancel": NO_SUCH_RUN.replace("a", "b")}, "UnknownRun", "no open run"),
        ("job", {"occurrence": "2026-01-01T10:00"}, "InvalidRange", "the nearest: 2026-01-01T09:00:00Z"),
        ("job", {"occurrence": "2026-02-30"}, "InvalidSpec", "not a date or time that exists"),
        ("job", {"range": {"from": "2026-01-01", "to": "9999-01-01"}}, "InvalidRange", "in the future"),
        ("job", {"range": {"from": "2026-01-05", "to": "2026-01-01"}}, "InvalidRange", "no past occurrence"),
        ("job", {"range": {"from": "0001-01-01", "to": "2026-01-01"}}, "InvalidRange", "over the limit"),
    ]
    names = [space.request(job, **spec) for job, spec, *_ in cases]
    for name, (*_, reason, words) in zip(names, cases, strict=True):
        status = space.request_status(name)
        assert result(status) == ("Refused", reason) and words in status["message"], status
    assert receiver.arrivals == []


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"retry": "yesterday"}, "is not a run id"),
        ({"cancel": "all", "occurrence": "2026-01-01"}, "at most one of"),
        ({"parameters": {"customer": 1234}}, "must be of type string"),
    ],
)
def test_the_api_server_refuses_what_it_can_tell_is_wrong(space, spec, words):
    assert words in space.api.post(space.requests, json=space.request_manifest("job", **spec)).text


def test_a_request_cannot_be_changed_into_another(space):
    where = f"{space.requests}/{space.request('job')}"
    assert "cannot be changed" in space.api.patch(where, json={"spec": {"job": "other"}}, headers=MERGE).text


def test_an_occurrence_and_a_range_are_read_in_the_jobs_zone(space, receiver):
    space.create("job", schedule="0 9 * * *", timeZone="Asia/Tokyo", suspend=True, http={"url": receiver.url})
    assert space.ask("job", occurrence="2026-01-05")["runId"] == receiver.arrivals[0].run_id
    status = space.ask("job", range={"from": "2026-01-01", "to": "2026-01-02"})
    assert (status["total"], status["succeeded"], status["message"]) == (2, 2, "2 runs succeeded")
    assert [a.scheduled for a in receiver.arrivals] == [f"2026-01-0{day}T00:00:00Z" for day in (5, 1, 2)]


def test_a_retry_keeps_the_run_id_and_the_values_that_the_cluster_has(space, receiver):
    receiver.answers["/"] = 404
    space.create("job", **MANUAL, http={"url": receiver.url, "body": USE})
    original = space.request("job", parameters={"customer": "1234"})
    failed = space.request_status(original)
    assert result(failed) == ("Failed", "HTTPStatus") and "answered 404" in failed["message"]
    wanted = failed["runId"]
    assert space.ask("job", retry=wanted)["failed"] == 1

    space.ask("job", cancel=wanted)  # its refusal takes the place of the record in the job's document
    space.records("job")
    space.ask("job", cancel=wanted)
    space.database.runs.update_many({"runId": wanted}, {"$set": {"parameters.customer": "forged"}})
    assert result(space.ask("job", retry=wanted)) == ("Refused", "InvalidParameters")
    space.database.runs.update_many({"runId": wanted}, {"$set": {"parameters.customer": "1234"}})

    space.api.delete(f"{space.requests}/{original}")
    receiver.answers["/"] = 200
    assert "had customer=1234; give the same" in space.ask("job", retry=wanted)["message"]
    assert space.ask("job", retry=wanted, parameters={"customer": "1234"})["phase"] == "Succeeded"
    assert result(space.ask("job", retry=wanted)) == ("Refused", "AlreadySucceeded")
    sent = [(a.run_id, a.headers["Recur-Attempt"], a.body) for a in receiver.arrivals]
    assert sent == [(wanted, attempt, b"1234") for attempt in "123"]


def test_a_retry_of_a_failed_job_makes_another_and_puts_a_one_shot_right(space):
    space.create("job", runAt=soon(), jobTemplate=job_template())
    space.finish(first := eventually(space.objects)[0], "Failed")
    wanted = space.status("job", phase="Completed", lastResult="Failed")["recentRuns"][0]["runId"]
    name = space.request("job", retry=wanted)
    (second,) = eventually(
        lambda: [o for o in space.objects() if o["metadata"]["uid"] != first["metadata"]["uid"]]
    )
    assert second["metadata"]["annotations"]["recur.dev/run-id"] == wanted
    space.finish(second)
    assert space.request_status(name)["phase"] == "Succeeded"
    space.status("job", phase="Completed", lastResult="Succeeded", message="Its one run succeeded")


def test_a_retry_of_an_object_or_a_patch_works_once_the_cause_is_gone(space):
    space.grant(["create", "patch"], "", "configmaps")
    kind = {"apiVersion": "v1", "kind": "ConfigMap"}
    jobs = {
        "object": {"resource": {"template": kind | {"data": {"not a key": ""}}}},
        "patch": {"patch": {"target": kind | {"name": "late"}, "merge": {"data": {"a": "b"}}}},
    }
    failed = {name: space.first_record(name, **spec)["runId"] for name, spec in jobs.items()}
    space.edit("object", resource={"template": {"data": None}})
    space.kubectl("create", "configmap", "late")
    assert [space.ask(name, retry=run)["phase"] for name, run in failed.items()] == ["Succeeded"] * 2


def test_cancel_cuts_off_one_request_and_leaves_the_others(space, receiver):
    release = receiver.hold("/")
    space.create("job", **MANUAL, concurrencyPolicy="Allow", http={"url": receiver.url})
    names = [space.request("job") for _ in range(2)]
    first, second = receiver.wait("job", 2)
    wanted = space.request_status(names[0], "runId")["runId"]
    assert space.ask("job", cancel=wanted)["message"] == "Runs stopped: 1"
    assert result(space.request_status(names[0])) == ("Cancelled", "Cancelled")
    eventually(lambda: [a.run_id for a in (first, second) if a.ended] == [wanted])
    release.set()
    assert space.request_status(names[1])["phase"] == "Succeeded"
    assert [(r["outcome"], r["final"]) for r in space.records("job")] == [
        ("Cancelled", True),
        ("Succeeded", True),
    ]


def test_cancel_all_ends_waiting_retries_backfills_and_runs_in_a_queue(space, receiver):
    receiver.answers["/"] = 503
    space.queue("slow", rate={"runs": 1, "per": "1h"})
    http = {"url": receiver.url}
    space.create("retries", schedule="@daily", suspend=True, retry={"initialDelay": "1h"}, http=http)
    backfill = space.request("retries", range={"from": "2026-01-01", "to": "2026-01-31"})
    eventually(lambda: space.request_status(backfill, "reason")["reason"] == "Retrying")
    space.create("first", runAt=soon(), queue="slow", retry=ONCE, http=http)
    receiver.wait("first")
    space.create("queued", runAt=soon(), queue="slow", http=http)
    space.status("queued")
    assert [space.ask(job, cancel="all")["succeeded"] for job in ("retries", "queued", "first")] == [1, 1, 0]
    assert result(space.request_status(backfill)) == ("Cancelled", "Cancelled")
    space.status("queued", phase="Completed", message="Its one run was cancelled")
    assert len(receiver.arrivals) == 2


def test_cancel_deletes_a_job_or_an_object_and_ends_polls_also_after_a_failover(own, receiver):
    space, leader = own.space, own.start()
    space.grant(["create", "get", "delete"], "", "configmaps")
    receiver.answers |= {"/": answer(202, headers={"Location": "/work"}), "/work": 202}
    until = {"path": ".data.state", "succeeded": ["done"]}
    poll = {"url": receiver.url, "headers": [{"name": "Who", "value": USE}], "poll": {"interval": "200ms"}}
    jobs = {
        "job": {"jobTemplate": job_template()},
        "object": {"resource": {"template": {"apiVersion": "v1", "kind": "ConfigMap"}, "until": until}},
        "polled": {"http": poll},
    }
    for name, action in jobs.items():
        space.create(name, **MANUAL, **action)
    names = [space.request(name, parameters={"customer": "1234"}) for name in jobs]
    followed = {"$or": [{f"attempts.{field}": {"$exists": True}} for field in ("object", "operation")]}
    eventually(lambda: space.database.jobs.count_documents(followed) == 3)
    leader.stop(signal.SIGTERM)
    polls = len(receiver.arrivals)
    own.start()
    assert receiver.wait("polled", polls + 1)[-1].headers["Who"] == "1234"
    assert [space.ask(name, cancel="all")["succeeded"] for name in jobs] == [1] * 3
    assert [space.request_status(name)["phase"] for name in names] == ["Cancelled"] * 3
    assert space.objects() == space.objects(MAPS) == []


def test_a_request_is_deleted_a_day_after_it_has_finished_unless_git_would_put_it_back(own, receiver):
    space = own.space
    old, recent = (space.request("gone") for _ in range(2))
    in_git = space.request_manifest("gone") | {"metadata": {"name": "in-git"}}
    space.kubectl("apply", "--server-side", "--field-manager=kustomize-controller", "-f", "-", input=in_git)
    for name, age in (("in-git", 90000), (old, 86401), (recent, 86000)):
        patch = {"status": {"phase": "Succeeded", "completionTime": soon(-age)}}
        space.api.patch(f"{space.requests}/{name}/status", json=patch, headers=MERGE).raise_for_status()
    own.start()
    eventually(lambda: space.api.get(f"{space.requests}/{old}").status_code == 404)
    assert [r["metadata"]["name"] for r in space.api.get(space.requests).json()["items"]] == [
        "in-git",
        recent,
    ]


def test_a_request_that_velero_restores_does_not_run_again(space, receiver):
    space.create("job", schedule="@manual", http={"url": receiver.url})
    metadata = {"name": "restored", "labels": {"velero.io/restore-name": "after-the-fire"}}
    space.apply(space.request_manifest("job") | {"metadata": metadata})
    assert result(space.request_status("restored")) == ("Refused", "Restored") and receiver.arrivals == []


def test_past_the_limit_for_one_job_a_request_is_refused(space):
    space.create("job", schedule="@manual", queue="absent", http={"url": "http://nowhere"})
    for _ in range(MOST_OPEN):
        space.request("job")
    assert result(space.ask("job")) == ("Refused", "TooManyRequests")
    space.api.delete(space.requests, timeout=120)


def test_a_value_stays_text_in_a_form_and_validate_checks_a_request_against_its_job(space, receiver):
    job = space.manifest("job", **MANUAL, http={"url": receiver.url, "form": {"who": USE}})
    for name, status in (("customer", 0), ("costumer", 1)):
        request = space.request_manifest("job", parameters={name: HOSTILE})
        done = space.recur("validate", "-f", "-", input=json.dumps(job) + json.dumps(request))
        assert (done.returncode, "did you mean customer?" in done.stdout) == (status, bool(status))
    space.apply(job)
    assert space.ask("job", parameters={"customer": HOSTILE})["phase"] == "Succeeded"
    assert parse_qs(receiver.arrivals[0].body.decode()) == {"who": [HOSTILE]}


def test_cancel_ends_a_patch_that_waits_for_a_right(space):
    target = {"apiVersion": "v1", "kind": "ConfigMap", "name": "any"}
    space.create("job", **MANUAL, patch={"target": target, "merge": {"data": {"a": "b"}}})
    name = space.request("job")
    eventually(lambda: space.request_status(name, "reason")["reason"] == "Retrying")
    assert space.ask("job", cancel="all")["succeeded"] == 1
    assert result(space.request_status(name)) == ("Cancelled", "Cancelled")

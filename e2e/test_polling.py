"""`poll`: runs that stay open after a 202."""

import itertools
import signal

from aiohttp import web

from e2e.harness.oauth import AuthorizationServer
from e2e.harness.process import eventually
from e2e.harness.receiver import Receiver, answer, in_turn
from e2e.harness.space import condition, from_secret, soon

FAST = {"interval": "200ms"}
STATE = FAST | {"path": ".state", "succeeded": ["done"], "failed": ["error"]}
FOLLOW = {"poll": STATE, "followRedirects": True}


def accepted(location, status=202, header="Location", **headers):
    return answer(status, headers={header: location} | headers)


def state(value, status=200):
    return answer(status, json={"state": value})


def polls(receiver, job):
    return [arrival for arrival in receiver.of(job) if arrival.method == "GET"]


def first_requests(receiver, job):
    return [arrival for arrival in receiver.of(job) if arrival.method == "POST"]


def test_each_way_in_which_polled_work_ends_and_none_sends_the_request_again(space, receiver):
    working, expect = answer(202), {"expect": {"path": ".state", "succeeded": ["done"]}}
    cases = {
        "status": ({"poll": FAST}, [working, working, answer(200)], "Succeeded", ""),
        "see-other": ({"poll": FAST}, [working, accepted("/result", 303)], "Succeeded", ""),
        "field": (
            {"poll": STATE},
            [state("running"), answer(json={}), working, state("done")],
            "Succeeded",
            "",
        ),
        "result": (FOLLOW, [working, accepted("/csv", 303)], "Succeeded", ""),
        "away": (FOLLOW, [accepted("http://127.0.0.9/", 307)], "HTTPStatus", "307 to a poll"),
        "early": ({"poll": STATE, "expect": {"status": [200]}}, [state("done", 202)], "Succeeded", ""),
        "gateway": ({"poll": FAST}, [answer(503), answer(429), answer(500), answer(200)], "Succeeded", ""),
        "error": (
            {"poll": STATE},
            [state("error", 202)],
            "OperationFailed",
            "to a poll, and .state is error",
        ),
        "gone": ({"poll": FAST}, [working, answer(404)], "HTTPStatus", "404 to a poll"),
        "broken": ({"poll": FAST}, [answer(500)] * 3, "HTTPStatus", "500 to a poll"),
        "page": ({"poll": STATE}, [answer(text="<html>")], "UnexpectedResponse", ".state cannot be read"),
        "expect": (
            {"poll": FAST} | expect,
            [working, state("half")],
            "UnexpectedResponse",
            '.state is "half"',
        ),
    }
    for name, (http, replies, _, _) in cases.items():
        receiver.answers |= {f"/{name}": accepted(f"{name}/1"), f"/{name}/1": in_turn(*replies)}
        http = http | {"url": f"{receiver.url}/{name}", "json": {"n": 1}}
        space.create(name, runAt=soon(), retry={"initialDelay": "100ms"}, http=http)
    for name, (_, replies, reason, words) in cases.items():
        (run,) = space.status(name, phase="Completed")["recentRuns"]
        assert (run["reason"], words in run.get("message", "")) == (reason, True), run
        assert (len(first_requests(receiver, name)), len(polls(receiver, name))) == (1, len(replies)), name
        assert run["durationMs"] >= 200 * len(replies)
    poll = polls(receiver, "status")[0]
    assert (poll.body, "Idempotency-Key" in poll.headers, "Content-Type" in poll.headers) == (
        b"",
        False,
        False,
    )


def test_what_the_first_answer_says_decides_whether_and_where_to_poll(space, receiver):
    receiver.answers["/operation"] = state("done")
    with Receiver() as other:
        cases = {
            "at-once": (state("done"), "Succeeded", 0),
            "failed": (state("error"), "OperationFailed", 0),
            "both": (accepted("/wrong", **{"Operation-Location": "/operation"}), "Succeeded", 1),
            "created": (accepted("/operation", 201, "Azure-AsyncOperation"), "Succeeded", 1),
            "located": (accepted("/operation", 201), "Succeeded", 1),
            "page": (answer(text="<html>"), "UnexpectedResponse", 0),
            "nowhere": (202, "PollLocationMissing", 0),
            "running": (state("running"), "PollLocationMissing", 0),
            "foreign": (accepted(f"{other.url}/operation"), "PollLocationRefused", 0),
        }
        for name, (reply, reason, count) in cases.items():
            receiver.answers[f"/{name}"] = reply
            run = space.first_record(name, retry={}, http={"url": f"{receiver.url}/{name}", "poll": STATE})
            assert (run["reason"], len(polls(receiver, name))) == (reason, count), run
    assert other.arrivals == [] and f"{other.url}/operation, which is on another origin" in run["message"]


def test_the_result_that_a_303_points_to_is_read_if_expect_names_a_field_of_it(space, receiver):
    receiver.answers |= {
        "/": accepted("/work"),
        "/work": accepted("/result", 303),
        "/result": answer(json={"ok": False}),
    }
    run = space.fire("job", url=receiver.url, expect={"path": ".ok", "succeeded": [True]}, **FOLLOW)
    assert (run["reason"], ".ok is false" in run["message"]) == ("UnexpectedResponse", True)


def test_polls_keep_to_retry_after_follow_a_new_location_and_end_at_their_timeout(space, receiver):
    wait = {"Retry-After": "1"}
    receiver.answers |= {
        "/": accepted("/a", **wait),
        "/a": accepted("/b", **wait),
        "/slow": accepted("/never"),
    }
    receiver.answers["/never"] = state("running")
    assert space.fire("job", url=receiver.url, poll=FAST)["outcome"] == "Succeeded"
    assert [arrival.path for arrival in receiver.of("job")] == ["/", "/a", "/b"]
    assert all(after.at - before.at >= 1 for before, after in itertools.pairwise(receiver.of("job")))
    run = space.first_record(
        "slow", retry={}, http={"url": f"{receiver.url}/slow", "poll": STATE | {"timeout": "2s"}}
    )
    assert run["reason"] == "Timeout" and run["message"].endswith('answered 200, and .state is "running"')
    space.status("slow", phase="Completed")


def test_polls_that_fail_show_in_status_while_the_run_stays_open(space, receiver):
    receiver.answers |= {"/": accepted("/work"), "/work": 503}
    space.create("job", runAt=soon(), http={"url": receiver.url, "poll": FAST})
    status = space.status("job", lambda status: condition(status, "Healthy") == ("False", "PollFailing"))
    assert "503 to a poll" in status["message"] and len(status["active"]) == 1
    receiver.answers["/work"] = 202
    space.status("job", lambda status: condition(status, "Healthy") is None)
    receiver.answers["/work"] = 200
    space.status("job", runCount=1)


def test_replace_and_deletion_end_the_polling(space, receiver):
    receiver.answers |= {"/": accepted("/work"), "/work": 202}
    space.create(
        "job", schedule="@every 2s", concurrencyPolicy="Replace", http={"url": receiver.url, "poll": FAST}
    )
    space.status("job", lambda status: any(r["outcome"] == "Replaced" for r in status.get("recentRuns", ())))
    space.delete("job")
    eventually(lambda: not space.database.jobs.find_one({"namespace": space.name}))
    assert len(space.records("job", attempt=1)) >= len(first_requests(receiver, "job")) >= 2


def test_a_polled_run_survives_a_crash_and_a_restart_and_holds_forbid_and_its_key_but_no_room(own, receiver):
    space, done = own.space, []
    server = AuthorizationServer(receiver, {"recur": "s3cret"}, lifetime=5)
    capability = "Y2FuYXJ5LXNlY3JldC12YWx1ZQ"

    async def work(request):
        return web.Response(status=401 if not server.accepts(request.headers) else 200 if done else 202)

    receiver.answers |= {f"/{capability}": accepted(f"/{capability}/work"), f"/{capability}/work": work}
    space.secret("partner", {"secret": "s3cret", "url": f"{receiver.url}/{capability}"})
    client = {
        "tokenUrl": server.url,
        "clientId": "recur",
        "clientSecretRef": {"name": "partner", "key": "secret"},
    }
    http = {"urlFrom": from_secret("partner", "url"), "auth": {"oauth2": client}, "poll": FAST}

    def sent(job, method="POST"):
        return [a for a in receiver.arrivals if a.path != "/token" and (a.job, a.method) == (job, method)]

    replica = own.start(max_in_flight_per_destination="1")
    space.create("export", schedule="@every 1s", concurrencyKey="ledger", http=http)
    eventually(lambda: space.database.jobs.find_one({"attempts.operation": {"$exists": True}}))
    space.create("next", runAt=soon(), concurrencyKey="ledger", http={"url": receiver.url})
    assert space.fire("free", url=receiver.url)["outcome"] == "Succeeded"
    for number in (signal.SIGKILL, signal.SIGTERM):
        old, replica = replica, own.start()
        old.stop(number)
        seen = len(sent("export", "GET"))
        eventually(lambda seen=seen: len(sent("export", "GET")) > seen + 2, 60)
        assert (len(sent("export")), sent("next")) == (1, [])
    assert space.places_with(replica, capability, *server.issued) == []

    done.append(True)
    space.status("next", runCount=1)
    first = space.records("export", attempt=1)[0]
    assert (first["outcome"], first["runId"]) == ("Succeeded", sent("export")[0].run_id)
    assert len({a.run_id for a in sent("export")}) == len(sent("export"))


def left_open(own, receiver):
    """Has a run polled, and stops the only replica."""
    space, replica = own.space, own.start()
    receiver.answers |= {"/": accepted("/work"), "/work": 202}
    space.create("job", runAt=soon(), http={"url": receiver.url, "poll": FAST})
    eventually(lambda: polls(receiver, "job"))
    replica.stop(signal.SIGTERM)
    return space


def test_after_a_restart_a_location_is_not_polled_on_a_host_that_an_edit_has_brought(own, receiver):
    space = left_open(own, receiver)
    with Receiver() as other:
        space.edit("job", http={"url": other.url})
        own.start()
        (run,) = space.status("job", phase="Completed")["recentRuns"]
    assert (run["outcome"], run["reason"], other.arrivals) == ("Cancelled", "SpecChanged", [])


def test_a_run_stays_open_through_a_restart_while_its_job_is_invalid(own, receiver):
    space = left_open(own, receiver)
    space.edit("job", http={"poll": {"path": ".state"}})
    own.start()
    assert len(space.status("job", phase="Invalid")["active"]) == 1
    receiver.answers["/work"] = 200
    space.edit("job", http={"poll": {"path": None}})
    space.status("job", runCount=1)
    assert len(first_requests(receiver, "job")) == 1

"""Requests arrive once, and curl is the judge of whether an odd answer is a success."""

import contextlib
import subprocess
from collections import Counter

import psutil
import pytest

from e2e.harness import servers
from e2e.harness.process import eventually
from e2e.harness.raw import RawServer
from e2e.harness.space import soon
from e2e.harness.tools import tool
from recur.api import RUN_REQUESTED_AT

HEAD = b"HTTP/1.1 200 OK\r\n"
OK = HEAD + b"Content-Length: 2\r\n\r\nok"
CHUNKED = HEAD + b"Transfer-Encoding: chunked\r\n\r\n"
EMPTY = b"Content-Length: 0\r\n\r\n"
ODD = {
    "no-content-with-body": [b"HTTP/1.1 204 No Content\r\nContent-Length: 4\r\n\r\nnull"],
    "no-content-with-late-body": [b"HTTP/1.1 204 No Content\r\nContent-Length: 4\r\n\r\n", 0.2, b"null"],
    "length-too-short": [HEAD + b"Content-Length: 2\r\n\r\nok\n<br>Notice"],
    "length-too-long": [HEAD + b"Content-Length: 3\r\n\r\nok", None],
    "length-twice": [HEAD + b"Content-Length: 2\r\nContent-Length: 2\r\n\r\nok"],
    "lengths-differ": [HEAD + b"Content-Length: 2\r\nContent-Length: 1\r\n\r\nok"],
    "length-is-words": [HEAD + b"Content-Length: two\r\n\r\nok", None],
    "length-and-chunks": [
        HEAD + b"Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n"
    ],
    "chunks-break-off": [CHUNKED + b"2\r\nok\r\n", None],
    "chunks-are-not": [CHUNKED + b"hello", None],
    "trailers": [CHUNKED + b"2;x=y\r\nok\r\n0\r\nChecksum: 1\r\n\r\n"],
    "large-header": [HEAD + b"Policy: " + b"a" * 90_000 + b"\r\n" + EMPTY],
    "huge-header": [HEAD + b"Policy: " + b"a" * 400_000 + b"\r\n" + EMPTY],
    "many-headers": [HEAD + b"Set-Cookie: a=b\r\n" * 2000 + EMPTY],
    "folded-header": [HEAD + b"A: b\r\n c\r\n" + EMPTY],
    "space-in-header-name": [HEAD + b"Bad Name : \xff\xfe\r\n" + EMPTY],
    "early-hints": [b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n", 0.05, OK],
    "continue": [b"HTTP/1.1 100 Continue\r\n\r\n" + OK],
    "only-continue": [b"HTTP/1.1 100 Continue\r\n\r\n", None],
    "bare-line-feeds": [b"HTTP/1.0 200 OK\n\nok", None],
    "no-reason": [b"HTTP/1.1 200\r\n" + EMPTY],
    "false-gzip": [HEAD + b"Content-Encoding: gzip\r\nContent-Length: 2\r\n\r\nok"],
    "not-http": [b"SSH-2.0-OpenSSH\r\n", None],
    "nothing": [None],
}


@pytest.fixture
def raw():
    with RawServer() as started:
        yield started


def outcomes(space, name):
    return [(run["outcome"], run["reason"]) for run in space.status(name, phase="Completed")["recentRuns"]]


def test_what_curl_calls_a_success_is_one_and_no_2xx_is_sent_again(space, raw):
    retry = {"maxAttempts": 2, "initialDelay": "100ms"}
    for name, steps in ODD.items():
        raw.answers[f"/{name}"] = steps
        space.create(name, runAt=soon(), retry=retry, http={"url": f"{raw.url}/{name}", "timeout": "20s"})
        outcomes(space, name)
    sent, verdicts = Counter(request.path for request in raw.requests), Counter()
    for name, steps in ODD.items():
        command = [tool("curl"), "-qsf", "--noproxy", "*", "-XPOST", f"{raw.url}/{name}"]
        succeeded = subprocess.run(command, capture_output=True).returncode == 0
        verdicts[succeeded] += 1
        if succeeded:
            assert (name, outcomes(space, name), sent[f"/{name}"]) == (name, [("Succeeded", "Succeeded")], 1)
        elif steps[0] and steps[0].startswith(HEAD):
            assert (name, outcomes(space, name), sent[f"/{name}"]) == (
                name,
                [("Failed", "IncompleteResponse")],
                1,
            )
        else:
            assert (name, [outcome for outcome, _ in outcomes(space, name)]) == (name, ["Failed"] * 2)
    assert verdicts[True] >= 14 and verdicts[False] >= 7


def test_a_streaming_answer_is_read_to_its_end(space, raw):
    raw.answers["/import"] = [CHUNKED, *[b"2000\r\n" + bytes(0x2000) + b"\r\n", 0.05] * 40, b"0\r\n\r\n"]
    space.create("import", runAt=soon(), http={"url": f"{raw.url}/import"})
    assert outcomes(space, "import") == [("Succeeded", "Succeeded")]
    eventually(lambda: raw.finished == ["/import"])


@pytest.mark.parametrize("attempts", [5, 1])
def test_a_request_that_meets_stale_connections_arrives_on_a_new_one(space, raw, attempts):
    """The server hangs up on any second request, and the first burst leaves it ten such connections."""

    def once_for_each_connection(request):
        used = sum(other.connection == request.connection for other in raw.requests) > 1
        return [None] if used else [0.3, OK]

    raw.answers["/"] = once_for_each_connection
    spec = {"schedule": "@every 2s", "startAt": soon(2), "maxRuns": 3, "retry": {"maxAttempts": attempts}}
    for number in range(10):
        space.create(f"job-{number}", concurrencyPolicy="Queue", http={"url": raw.url + "/"}, **spec)
    for number in range(10):
        runs = space.status(f"job-{number}", phase="Completed")["recentRuns"]
        assert [run["outcome"] for run in runs if "attempt" in run] == ["Succeeded"] * 3
    sends = Counter(request.head.partition("Recur-Run-Id: ")[2][:36] for request in raw.requests)
    assert (len(raw.finished), max(sends.values())) == (30, 2 if attempts > 1 else 1)


def test_a_receiver_whose_stray_bytes_come_late_spoils_one_request_and_then_gets_new_connections(space, raw):
    def stray_bytes_before_the_next_answer(request):
        return [b"<br>" * (sum(other.connection == request.connection for other in raw.requests) > 1) + OK]

    raw.answers["/"] = stray_bytes_before_the_next_answer
    space.create(
        "job",
        schedule="@every 1s",
        maxRuns=6,
        missedRunPolicy="RunAll",
        retry={"initialDelay": "100ms"},
        http={"url": raw.url + "/"},
    )
    reasons = Counter(reason for outcome, reason in outcomes(space, "job") if outcome != "Skipped")
    assert reasons == {"Succeeded": 6, "BadResponse": 1}


def test_five_thousand_runs_around_the_keep_alive_time_arrive_once_each(own, tmp_path):
    """Each job has a token, and so a connection, of its own. It is due just as the server closes that."""
    own.start(status_rate="1")
    with contextlib.ExitStack() as stack:
        started = [stack.enter_context(servers.WebServer(name, tmp_path)) for name in servers.NAMES]
        for number in range(320):
            period = servers.KEEP_ALIVE + (number % 5 == 4) * (1 if number % 2 else -1)
            http = {"url": started[number // 80].url, "json": {"n": number}}
            http["headers"] = [{"name": "Authorization", "value": f"Bearer {number}"}]
            policies = {"missedRunPolicy": "RunAll", "concurrencyPolicy": "Queue", "jitter": "900ms"}
            own.space.create(f"job-{number}", schedule=f"@every {period}s", maxRuns=16, http=http, **policies)
        eventually(lambda: own.database.runs.count_documents({}) >= 5120, 150, interval=1)
        arrived = [server.run_ids() for server in started]
    assert own.database.runs.distinct("outcome") == ["Succeeded"]
    assert [(len(ids), len(set(ids))) for ids in arrived] == [(1280, 1280)] * 4


def test_a_burst_at_a_server_that_gives_its_204_a_body_does_each_piece_of_work_once(space, tmp_path):
    with servers.WebServer("gunicorn", tmp_path) as gunicorn:
        asks = {RUN_REQUESTED_AT: soon(), "recur.dev/run-range": "2026-01-01T00:01:00Z/2026-01-01T00:20:00Z"}
        for number in range(20):
            space.create(
                f"job-{number}",
                asks,
                schedule="* * * * *",
                suspend=True,
                http={"url": f"{gunicorn.url}/sloppy"},
            )
        for number in range(20):
            space.status(f"job-{number}", runCount=20)
        assert len(gunicorn.run_ids()) == 400


def test_a_waiting_request_has_tcp_keepalive_and_idle_connections_are_closed(space, shared, receiver):
    def sockets():
        found = psutil.Process(shared.replicas[0].child.pid).net_connections("tcp")
        return [each for each in found if each.raddr and each.raddr.port == receiver.port]

    release = receiver.hold("/")
    space.create("job", runAt=soon(), http={"url": receiver.url})
    receiver.wait("job")
    ends = f"0100007F:{sockets()[0].laddr.port:04X} 0100007F:{receiver.port:04X}"

    def timer():
        with open("/proc/net/tcp") as table:
            return next(line for line in table if ends in line).split()[5][:2]

    eventually(lambda: timer() == "02")  # the kernel's number for keepalive
    release.set()
    eventually(lambda: not sockets())


@pytest.mark.parametrize("method", ["GET", "HEAD", "DELETE", "PUT"])
def test_each_request_on_a_handle_is_sent_as_it_was_written(space, raw, method):
    """The first request has a body, and none of it stays behind for the second."""
    raw.answers = {"/": [HEAD + EMPTY]}
    first = {"url": f"{raw.url}/", "body": "a\u0000b" * 20_000, "headers": [{"name": "X-Empty", "value": ""}]}
    space.create("first", runAt=soon(), http=first)
    outcomes(space, "first")
    space.create("second", runAt=soon(), http={"url": f"{raw.url}/", "method": method})
    assert outcomes(space, "second") == [("Succeeded", "Succeeded")]
    one, two = raw.requests
    assert one.body == b"a\0b" * 20_000 and "X-Empty:\r\n" in one.head and "Expect" not in one.head
    assert one.head.lower().count("content-type") == one.head.lower().count("content-length") == 1
    assert two.head.startswith(f"{method} / ") and two.body == b"" and "content-type" not in two.head.lower()


def test_a_409_is_retried_from_the_second_attempt_on(space, raw):
    statuses = iter([b"503", b"409", b"200"])
    raw.answers["/"] = lambda _: [b"HTTP/1.1 %s X\r\n%s" % (next(statuses), EMPTY)]
    space.create("job", runAt=soon(), retry={"initialDelay": "100ms"}, http={"url": raw.url + "/"})
    assert [outcome for outcome, _ in outcomes(space, "job")] == ["Succeeded", "Failed", "Failed"]


def test_a_redirect_is_named_unless_the_url_is_a_secret(space, raw):
    raw.answers["/hook"] = [b"HTTP/1.1 308 Moved\r\nLocation: /hook/\r\n" + EMPTY]
    space.secret("hook", {"url": f"{raw.url}/hook"})
    space.create("open", runAt=soon(), http={"url": f"{raw.url}/hook"})
    space.create("secret", runAt=soon(), http={"urlFrom": {"secretKeyRef": {"name": "hook", "key": "url"}}})
    assert "308 and pointed to /hook/;" in space.status("open", phase="Completed")["message"]
    assert "hook" not in str(space.status("secret", phase="Completed"))


def test_keep_output_keeps_a_response_without_its_secrets_and_history_shows_it(space, raw, mongo):
    body = b'{"error": "expired",\n"token": "t0ps3cret"}'
    raw.answers["/"] = [b"HTTP/1.1 401 No\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)]
    space.secret("token", {"value": "Bearer t0ps3cret"})
    header = {"name": "Authorization", "valueFrom": {"secretKeyRef": {"name": "token", "key": "value"}}}
    for name in ("kept", "plain"):
        space.create(
            name, runAt=soon(), keepOutput=name == "kept", http={"url": raw.url + "/", "headers": [header]}
        )
        outcomes(space, name)
    assert "response" not in space.records("plain")[0] and space.records("kept")
    shown = space.recur(
        "history", "rj/kept", env={"RECUR_MONGODB_URI": mongo.uri(space.database.name)}
    ).stdout
    assert shown.endswith(', attempt 1:\n  {"error": "expired",\n  "token": "*********"}\n')


def test_in_a_mesh_the_host_header_names_only_what_the_job_may_reach(own, receiver):
    space = own.space
    own.start(mesh="true")
    space.kubectl("create", "service", "externalname", "web", "--external-name=localhost")
    hosts = {"bare": None, "own": "web:80", "other": "ledger.bank.svc", "listed": "web, ledger.bank.svc"}
    for name, host in hosts.items():
        headers = [{"name": "host", "value": host}] if host else []
        space.create(name, runAt=soon(), http={"url": f"http://web:{receiver.port}/", "headers": headers})
    assert [outcomes(space, name)[0][1] for name in hosts] == ["Succeeded"] * 2 + ["AddressRefused"] * 2
    assert {arrival.job: arrival.headers["Host"] for arrival in receiver.arrivals} == {
        "bare": f"web.{space.name}.svc:{receiver.port}",
        "own": f"web.{space.name}.svc:80",
    }

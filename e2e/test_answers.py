"""`expect`, `followRedirects` and `tls.serverName`."""

import asyncio
import base64
import gzip
import ssl

import trustme
from aiohttp import web

from e2e.harness.front import Tunnel
from e2e.harness.receiver import Receiver, answer
from e2e.harness.space import from_secret, soon

OK = {"path": ".ok", "succeeded": ["true"]}
QUICK = {"maxAttempts": 2, "initialDelay": "100ms"}


def to(location, status):
    return answer(status, headers={"Location": location})


def test_expect_decides_what_succeeds_and_a_mismatch_is_not_retried(space, receiver):
    padded = b'{"pad": "%s", "ok": true}'
    cases = {
        "true": (answer(json={"ok": True}), OK, None),
        "marked": (answer(body=b'\xef\xbb\xbf{"ok": "true"}'), OK, None),
        "largest": (answer(body=padded % (b"x" * (2**20 - len(padded) + 2))), OK, None),
        "listed": (to("/elsewhere", 302), {"status": [200, 302]}, None),
        "both": (answer(404, json={"ok": True}), OK | {"status": [404]}, None),
        "false": (answer(json={"ok": False}), OK, "200, but .ok is false; expect.succeeded has true"),
        "absent": (answer(json=[1]), OK, "it has no .ok"),
        "page": (answer(body=b"<html>\xff"), OK, "its body is not JSON"),
        "deep": (answer(body=b"[" * 2**20), OK, "its body is not JSON"),
        "deeper": (answer(body=b'{"a":' * 200_000), OK, "its body is not JSON"),
        "packed": (
            answer(body=gzip.compress(bytes(10**8)), headers={"Content-Encoding": "gzip"}),
            OK,
            "not JSON",
        ),
        "empty": (204, OK, "it has no body"),
        "large": (answer(body=padded % (b"x" * 2**20)), OK, "its body is larger than 1024 KiB"),
        "unlisted": (201, {"status": [200, 302]}, "201, but expect.status has 200, 302"),
    }
    for name, (reply, expect, _) in cases.items():
        receiver.answers[f"/{name}"] = reply
        http = {"url": f"{receiver.url}/{name}", "expect": expect, "followRedirects": True}
        space.create(name, runAt=soon(), retry=QUICK, http=http)
    for name, (_, _, words) in cases.items():
        (run,) = space.status(name, phase="Completed")["recentRuns"]
        assert run["reason"] == ("UnexpectedResponse" if words else "Succeeded"), name
        assert (words or "") in run.get("message", ""), name
    assert len(receiver.arrivals) == len(cases)
    assert space.records("false")[0]["response"] == '{"ok": false}'


def test_a_transient_status_is_still_retried_under_expect(space, receiver):
    receiver.answers["/"] = 503
    space.create("job", runAt=soon(), retry=QUICK, http={"url": receiver.url, "expect": {"status": [200]}})
    assert [run["reason"] for run in space.status("job", phase="Completed")["recentRuns"]] == [
        "HTTPStatus"
    ] * 2


def test_many_large_answers_are_all_read_although_few_are_held_at_once(space, receiver):
    async def large(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b'{"pad": "' + b"x" * 300_000)
        await asyncio.sleep(0.3)
        await response.write_eof(b'", "ok": true}')
        return response

    receiver.answers["/"], at = large, soon(3)
    for number in range(30):
        space.create(f"job-{number}", runAt=at, http={"url": receiver.url, "expect": OK})
    assert {space.status(f"job-{n}", phase="Completed")["lastResult"] for n in range(30)} == {"Succeeded"}


def test_a_redirect_keeps_the_method_unless_the_work_is_done(space, receiver):
    for status in (301, 302, 303, 307, 308):
        receiver.answers[f"/from/{status}"] = to("../there?a=1", status)
        url = f"{receiver.url}/from/{status}".replace("//", "//me:pw@")
        assert space.fire(f"job-{status}", url=url, body="x", followRedirects=True)["outcome"] == "Succeeded"
        first, second = receiver.of(f"job-{status}")
        assert (second.method, second.body) == (("GET", b"") if status in (302, 303) else ("POST", b"x"))
        assert (second.path, second.headers["Authorization"]) == (
            "/there?a=1",
            first.headers["Authorization"],
        )


def test_credentials_and_signatures_stay_with_the_first_origin(space, receiver):
    key = base64.b64encode(bytes(24)).decode()
    space.secret("keys", {"key": key, "username": "me", "password": "pw"})
    headers = [{"name": "X-Key", "valueFrom": from_secret("keys", "key")}]
    headers += [{"name": name, "value": "plain"} for name in ("X-Api-Key", "Cookie", "Accept")]
    private = {"X-Key", "X-Api-Key", "Cookie", "Authorization", "webhook-signature"}
    with Receiver() as other:
        receiver.answers |= {"/": to("/next", 307), "/back": 401}
        receiver.answers["/next"] = answer(307, headers={"Location": other.url, "Set-Cookie": "a=b"})
        other.answers["/"] = to(f"{receiver.url}/back", 307)
        run = space.fire(
            "job",
            url=receiver.url,
            json={"n": 1},
            headers=headers,
            auth={"basic": {"secretRef": {"name": "keys"}}},
            signingSecretRef={"name": "keys", "key": "key"},
            followRedirects=True,
        )
    hops = sorted(receiver.arrivals + other.arrivals, key=lambda arrival: arrival.at)
    assert [{name for name in private if name in hop.headers} for hop in hops] == [
        private,
        private,
        set(),
        set(),
    ]
    assert {(hop.body, hop.headers["Accept"]) for hop in hops} == {(b'{"n":1}', "plain")}
    assert run["message"].endswith("401 after a redirect to another origin, which gets no credentials")


def test_guarantee_11_each_redirect_passes_the_guard_and_there_are_five_at_most(space, receiver):
    for number in range(6):
        receiver.answers[f"/{number}"] = to(f"/{number + 1}", 307)
    with Receiver("127.0.0.9") as hidden:
        bad = {
            "hidden": f"{hidden.url}/x?token=1",
            "file": "file:///etc/hostname",
            "broken": "http://[",
            "none": "",
            "punycode": "http://xn--a.com/",
        }
        receiver.answers |= {f"/{name}": to(location, 307) for name, location in bad.items()}
        runs = {
            p: space.fire(f"job-{p}", url=f"{receiver.url}/{p}", followRedirects=True)
            for p in ("0", "1", *bad)
        }
    reasons = ["TooManyRedirects", "Succeeded", "AddressRefused", *["BadRedirect"] * 4]
    assert [run["reason"] for run in runs.values()] == reasons
    assert runs["hidden"]["message"].startswith(f"After a redirect to {hidden.url}/x: Refused the redirect's")
    assert (len(receiver.of("job-0")), hidden.arrivals) == (6, [])


def test_work_that_a_303_has_accepted_is_not_sent_again_and_the_timeout_spans_all_redirects(space, receiver):
    async def slowly(_):
        await asyncio.sleep(0.8)
        return web.Response(status=307, headers={"Location": "/slow"})

    receiver.answers |= {
        "/a": to("/fail", 303),
        "/fail": 503,
        "/b": to("http://127.0.0.1:1/", 303),
        "/slow": slowly,
    }
    for name, reason in {"a": "HTTPStatus", "b": "ConnectionFailed"}.items():
        space.create(
            name, runAt=soon(), retry=QUICK, http={"url": f"{receiver.url}/{name}", "followRedirects": True}
        )
        assert [run["reason"] for run in space.status(name, phase="Completed")["recentRuns"]] == [reason]
    assert (
        space.fire("slow", url=f"{receiver.url}/slow", timeout="2s", followRedirects=True)["reason"]
        == "Timeout"
    )


def named_server(space):
    """A TLS context for api.internal, the names that clients have asked it for, and a job's `tls`."""
    authority, context, asked = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    authority.issue_cert("api.internal").configure_cert(context)
    context.sni_callback = lambda _, name, __: asked.append(name)
    space.secret("ca", {"ca.crt": authority.cert_pem.bytes().decode()})
    return context, asked, {"caSecretRef": {"name": "ca", "key": "ca.crt"}, "serverName": "api.internal"}


def test_server_name_is_what_the_certificate_must_have(space):
    context, asked, tls = named_server(space)
    with Receiver(tls=context) as receiver:
        assert space.fire("named", url=receiver.url, tls=tls)["outcome"] == "Succeeded"
        for name, other in {"unnamed": None, "misnamed": "other.internal"}.items():
            assert (
                space.fire(name, url=receiver.url, tls=tls | {"serverName": other})["reason"] == "TLSFailed"
            )
    assert asked == ["api.internal", None, "other.internal"]
    assert [arrival.headers["Host"] for arrival in receiver.arrivals] == [f"127.0.0.1:{receiver.port}"]


def test_guarantee_11_a_proxy_is_asked_for_the_urls_host_and_not_for_the_server_name(own):
    context, asked, tls = named_server(own.space)
    with Receiver(tls=context) as receiver, Tunnel(receiver.port) as tunnel:
        own.start(env={"ALL_PROXY": f"http://127.0.0.1:{tunnel.port}"})
        assert own.space.fire("job", url=receiver.url, tls=tls)["outcome"] == "Succeeded"
    assert (tunnel.asked, asked) == ([("http", "127.0.0.1")], ["api.internal"])


def test_guarantee_11_in_a_mesh_the_server_name_is_judged_too(own):
    context, asked, tls = named_server(own.space)
    own.start(mesh="true")
    with Receiver(tls=context) as receiver:
        run = own.space.fire("job", url=receiver.url, tls=tls | {"serverName": "reports.bank.svc"})
    assert (run["reason"], asked) == ("AddressRefused", []) and "tls.serverName" in run["message"]

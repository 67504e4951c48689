"""`auth`: passwords, OAuth2 tokens from a real authorization server, and ServiceAccount tokens."""

import asyncio
import base64
import ssl

import httpx
import pytest
import trustme
from aiohttp import web

from e2e.harness.oauth import AuthorizationServer
from e2e.harness.process import eventually, free_port
from e2e.harness.receiver import Receiver, answer
from e2e.harness.space import ONCE, Space, condition, from_secret, soon
from recur.api import RUN_REQUESTED_AT
from recur.api.values import instant

SECRET = "cl1ent/s3cret+w:th%signs"


@pytest.fixture
def login():
    with Receiver() as started:
        yield started


def client(space, token_url, secret=SECRET, **more):
    space.secret("partner", {"id": "recur\n", "secret": f"{secret}\n"})
    ref = {"name": "partner", "key": "secret"}
    return {"oauth2": {"tokenUrl": token_url, "clientId": "recur", "clientSecretRef": ref} | more}


def protect(receiver, login, **options):
    server = AuthorizationServer(login, {"recur": SECRET}, **options)
    receiver.answers["/"] = server.protected
    return server


def test_basic_auth_and_a_form(space, receiver):
    space.secret("partner", {"username": "mé\n", "password": "p:w\n"})
    form = {"job": "$(RECUR_JOB_NAME)", "text": "a&b=c é+"}
    run = space.fire("job", url=receiver.url, auth={"basic": {"secretRef": {"name": "partner"}}}, form=form)
    (arrival,) = receiver.arrivals
    assert (run["outcome"], arrival.body) == ("Succeeded", b"job=job&text=a%26b%3Dc+%C3%A9%2B")
    assert arrival.headers["Content-Type"] == "application/x-www-form-urlencoded"
    assert arrival.headers["Authorization"] == "Basic " + base64.b64encode("mé:p:w".encode()).decode()


@pytest.mark.parametrize("in_form", [False, True])
def test_jobs_with_one_client_share_a_token_that_comes_before_their_instant(space, receiver, login, in_form):
    server = protect(receiver, login, in_form=in_form)
    auth, at = client(space, server.url, scopes=["exports", "reports"], params={"audience": "a b"}), soon(6)
    by_secret = {"oauth2": auth["oauth2"] | {"clientId": None, "clientIdFrom": from_secret("partner", "id")}}
    for number in range(10):
        http = {"url": receiver.url, "auth": by_secret if number % 2 else auth}
        space.create(f"job-{number}", runAt=at, concurrencyKey=f"key-{number}", http=http)
    for number in range(10):
        space.status(f"job-{number}", runCount=1)
    ((asked_at, form),) = server.grants
    assert asked_at < instant(at) and len(receiver.arrivals) == 10
    assert (form["scope"], form["audience"]) == ("exports reports", "a b")


def test_namespaces_share_no_token(space, cluster, receiver, login):
    server, other = protect(receiver, login), Space(cluster, f"{space.name}-other", space.database)
    for each in (space, other):
        assert each.fire("job", url=receiver.url, auth=client(each, server.url))["outcome"] == "Succeeded"
    assert [a.headers["Authorization"] for a in receiver.arrivals] == [f"Bearer {t}" for t in server.issued]


def test_a_token_is_renewed_before_it_expires(space, receiver, login):
    server = protect(receiver, login, lifetime=4)
    space.create("job", schedule="@every 1s", http={"url": receiver.url, "auth": client(space, server.url)})
    eventually(lambda: len(server.issued) >= 3)
    arrivals = receiver.of("job")
    assert len({arrival.run_id for arrival in arrivals}) == len(arrivals) > len(server.issued)
    assert space.records("job", outcome={"$in": ["Failed", "Deferred"]}) == []


def test_a_revoked_token_gets_one_fresh_token_and_one_more_try(space, receiver, login):
    server = protect(receiver, login)
    auth = client(space, server.url)
    space.fire("before", url=receiver.url, auth=auth)
    revoke = {"data": {"token": server.issued[0]}, "auth": ("recur", SECRET.replace("+", "%2B"))}
    httpx.post(f"{login.url}/revoke", trust_env=False, **revoke).raise_for_status()
    run = space.fire("after", url=receiver.url, auth=auth)
    assert (run["outcome"], run["attempt"]) == ("Succeeded", 1)
    assert [a.headers["Authorization"] for a in receiver.of("after")] == [
        f"Bearer {t}" for t in server.issued
    ]

    receiver.answers["/"] = 401
    space.create("refused", runAt=soon(3), http={"url": receiver.url, "auth": auth})
    (run,) = space.status("refused", phase="Completed")["recentRuns"]
    assert (run["httpStatus"], len(receiver.of("refused")), len(server.issued)) == (401, 2, 3)


def test_a_token_server_that_is_down_defers_the_run_until_it_is_back(space, receiver):
    port = free_port()
    http = {"url": receiver.url, "auth": client(space, f"http://127.0.0.1:{port}/token")}
    space.create("job", runAt=soon(), retry=ONCE, pauseAfterFailures=1, http=http)
    status = space.status("job", lastResult="TokenUnavailable", phase="Active", consecutiveFailures=0)
    assert condition(status, "Healthy") == ("False", "TokenUnavailable")
    assert "oauth2.tokenUrl" in status["message"] and receiver.arrivals == []
    with Receiver(port=port) as login:
        protect(receiver, login)
        space.status("job", phase="Completed", runCount=1)
    assert [arrival.headers["Recur-Attempt"] for arrival in receiver.arrivals] == ["1"]


def test_a_token_server_that_hangs_holds_up_no_other_job(space, receiver, login):
    server, hang = protect(receiver, login), login.hold("/hang")
    for number in range(20):
        auth = client(space, f"{login.url}/hang", params={"number": str(number)})
        space.create(f"stuck-{number}", runAt=soon(), http={"url": receiver.url, "auth": auth})
    eventually(lambda: len(login.arrivals) >= 16)
    assert space.fire("other", url=receiver.url, auth=client(space, server.url))["outcome"] == "Succeeded"
    space.status("stuck-0", lastResult="TokenUnavailable")
    assert [arrival.job for arrival in receiver.arrivals] == ["other"]
    hang.set()


def test_guarantee_10_a_bad_token_answer_is_explained_and_no_token_or_secret_is_shown(
    space, receiver, login, shared
):
    server = AuthorizationServer(login, {"recur": SECRET})

    def says(status=200, **body):
        async def handle(request):
            return web.json_response(body | {"echo": dict(request.headers), "secret": SECRET}, status=status)

        return handle

    async def page(_):
        return web.Response(text=f"<html>{SECRET}</html>")

    async def echo(request):
        token = request.headers["Authorization"].split()[1]
        headers = {"Location": f"http://127.0.0.9/{token}"}
        return web.json_response({"ok": token}, status=int(request.query["status"]), headers=headers)

    login.answers |= {
        "/page": page,
        "/empty": says(),
        "/lines": says(access_token="abc\r\nX-Injected: 1"),
        "/mac": says(access_token="abc", token_type="mac"),
        "/large": says(access_token="abc", padding="x" * 100_000),
        "/busy": says(503),
        "/rude": says(400, error=SECRET, error_description=SECRET),
    }
    cases = {
        name: (login.url + f"/{name}", "TokenInvalid") for name in ("page", "empty", "lines", "mac", "large")
    }
    cases |= {
        "busy": (f"{login.url}/busy", "TokenUnavailable"),
        "rude": (f"{login.url}/rude", "TokenRefused"),
    }
    cases["guarded"] = "http://127.0.0.9/token", "AddressRefused"
    for name, (url, reason) in cases.items():
        assert space.fire(name, url=receiver.url, auth=client(space, url))["reason"] == reason, name
    scope = space.fire("scope", url=receiver.url, auth=client(space, server.url, scopes=["admin"]))
    assert scope["message"] == "The token server answered 400 with invalid_scope; check oauth2.scopes"
    stranger = space.fire("stranger", url=receiver.url, auth=client(space, server.url, clientId="other"))
    assert stranger["message"].endswith("invalid_client; check the client's id and secret")
    assert receiver.arrivals == []

    receiver.answers["/"] = echo
    echoes = {
        "failed": (500, {}, "HTTPStatus"),
        "unexpected": (200, {"expect": {"path": ".ok", "succeeded": [True]}}, "UnexpectedResponse"),
        "moved": (307, {}, "HTTPStatus"),
        "followed": (307, {"followRedirects": True}, "AddressRefused"),
        "polled": (202, {"poll": {}}, "PollLocationRefused"),
    }
    for name, (status, more, reason) in echoes.items():
        http = {"url": f"{receiver.url}/?status={status}", "auth": client(space, server.url)} | more
        assert space.first_record(name, keepOutput=True, http=http)["reason"] == reason, name
    assert "****" in space.records("unexpected")[0]["response"]
    eventually(lambda: space.records("polled") and space.events("polled"))
    assert space.places_with(shared.replicas[0], "s3cret", *server.issued) == []


def test_the_token_server_may_have_the_jobs_authority_or_a_public_one(own, receiver):
    space, private, public = own.space, trustme.CA(), trustme.CA()
    public.cert_pem.write_to_path(trusted := own.cluster.folder / f"{own.name}.pem")
    own.start(env={"SSL_CERT_FILE": trusted})
    space.secret("ca", {"ca.crt": private.cert_pem.bytes().decode()})
    tls = {"caSecretRef": {"name": "ca", "key": "ca.crt"}}
    for name, authority in {"private": private, "public": public, "unknown": trustme.CA()}.items():
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        with Receiver(tls=context) as login:
            run = space.fire(
                name, url=receiver.url, tls=tls, auth=client(space, protect(receiver, login).url)
            )
        assert run["reason"] == ("TokenUnavailable" if name == "unknown" else "Succeeded")


def test_a_token_is_fetched_through_the_proxy(own, receiver, login):
    with Receiver() as proxy:
        proxy.answers["/token"] = answer(json={"access_token": "by-proxy"})
        own.start(env={"HTTP_PROXY": proxy.url, "NO_PROXY": f"127.0.0.1:{receiver.port}"})
        run = own.space.fire("job", url=receiver.url, auth=client(own.space, f"{login.url}/token"))
    assert run["outcome"] == "Succeeded" and login.arrivals == []
    assert [arrival.headers["Authorization"] for arrival in receiver.arrivals] == ["Bearer by-proxy"]


def test_a_receiver_verifies_an_account_token_that_the_api_server_refuses(space, cluster, receiver, shared):
    reviews = []

    async def review(request):
        spec = {"token": request.headers["Authorization"].removeprefix("Bearer "), "audiences": ["reports"]}
        path = "/apis/authentication.k8s.io/v1/tokenreviews"
        reviews.append(
            (await asyncio.to_thread(cluster.api.post, path, json={"spec": spec})).json()["status"]
        )
        return web.Response(status=200 if reviews[-1].get("authenticated") else 401)

    receiver.answers["/"] = review
    http = {"url": receiver.url, "auth": {"serviceAccountToken": {"audience": "reports"}}}
    space.create("job", schedule="@manual", annotations={RUN_REQUESTED_AT: soon()}, http=http)
    message = space.status("job", lastResult="ServiceAccountMissing")["message"]
    cluster.kubectl(*message.partition("kubectl ")[2].split())
    space.status("job", runCount=1)
    assert [r["user"]["username"] for r in reviews] == [f"system:serviceaccount:{space.name}:recur-runner"]
    header = receiver.arrivals[0].headers["Authorization"]
    assert cluster.api.get("/api", headers={"Authorization": header}).status_code == 401
    assert space.places_with(shared.replicas[0], header.rpartition(".")[2]) == []


def test_no_token_is_made_for_the_api_server_or_for_an_account_that_the_chart_does_not_list(space, receiver):
    for name in ("recur-runner", "admin"):
        space.kubectl("create", "serviceaccount", name)
    made = space.api.post(f"/api/v1/namespaces/{space.name}/serviceaccounts/admin/token", json={"spec": {}})
    own = {"serviceAccountToken": {"audience": made.json()["spec"]["audiences"][-1]}}
    assert space.fire("own", url=receiver.url, auth=own)["reason"] == "AudienceRefused"
    admin = {"serviceAccountToken": {"audience": "reports", "serviceAccountName": "admin"}}
    run = space.fire("admin", url=receiver.url, auth=admin)
    assert run["reason"] == "Forbidden" and "rbac.runnerServiceAccounts" in run["message"]
    assert receiver.arrivals == []

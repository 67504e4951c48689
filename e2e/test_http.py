"""Requests in full: Secrets, signing, TLS, variables, Services, proxies and the address guard."""

import base64
import json
import ssl

import psutil
import pytest
import trustme
from aiohttp import web
from standardwebhooks import Webhook

from e2e.harness.front import Tunnel
from e2e.harness.process import eventually
from e2e.harness.receiver import Receiver
from e2e.harness.space import ONCE, Space, condition, from_secret, soon
from recur.api import RUN_REQUESTED_AT


def service(space, name, **spec):
    """Makes a Service, and returns its address."""
    spec = spec or {"ports": [{"port": 80}]}
    space.apply({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
    return json.loads(space.kubectl("get", "service", name, "-o=json").stdout)["spec"].get("clusterIP")


def test_secrets_with_trailing_newlines_work_as_url_and_header(space, receiver):
    space.secret("hook", {"url": f"{receiver.url}/hook?t=$(RECUR_RUN_ID)\n", "token": "Bearer abc\r\n"})
    headers = [{"name": "Authorization", "valueFrom": from_secret("hook", "token")}]
    assert space.fire("job", urlFrom=from_secret("hook", "url"), headers=headers)["outcome"] == "Succeeded"
    (arrival,) = receiver.arrivals
    assert (arrival.path, arrival.headers["Authorization"]) == ("/hook?t=$(RECUR_RUN_ID)", "Bearer abc")


def test_a_missing_secret_is_named_sends_nothing_and_counts_against_nothing(space, receiver):
    http = {"url": receiver.url, "headers": [{"name": "X-Key", "valueFrom": from_secret("late", "key")}]}
    space.create("job", runAt=soon(), retry=ONCE, pauseAfterFailures=1, http=http)
    status = space.status("job", lastResult="SecretMissing", phase="Active", consecutiveFailures=0)
    assert "Secret late" in status["recentRuns"][0]["message"]
    assert receiver.arrivals == []
    space.secret("late", {"key": "here"})
    space.status("job", phase="Completed", runCount=1, scheduledRunCount=1)
    assert [(a.headers["X-Key"], a.headers["Recur-Attempt"]) for a in receiver.arrivals] == [("here", "1")]


def test_signatures_verify_with_the_standard_webhooks_library(space, receiver):
    old, new = (f"whsec_{base64.b64encode(seed * 24).decode()}" for seed in (b"a", b"b"))
    space.secret("signing", {"key": f"{old} {new}\n"})
    space.fire("job", url=receiver.url, json={"n": 1}, signingSecretRef={"name": "signing", "key": "key"})
    (arrival,) = receiver.arrivals
    assert arrival.headers["webhook-id"] == arrival.run_id
    for key in (old, new):
        assert Webhook(key).verify(arrival.body, dict(arrival.headers)) == {"n": 1}
    space.secret("many", {"key": " ".join([old] * 9)})
    refused = space.fire("many", url=receiver.url, signingSecretRef={"name": "many", "key": "key"})
    assert refused["message"] == "Key key of Secret many has 9 signing keys; the limit is 8"


def test_mutual_tls_with_a_private_authority_and_no_connection_shared_across_credentials(space):
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    space.secret("ca", {"ca.crt": authority.cert_pem.bytes().decode(), "junk": "not PEM"})
    for name in ("one", "two"):
        client = authority.issue_cert(f"{name}.example")
        pair = {"tls.crt": client.cert_chain_pems[0], "tls.key": client.private_key_pem}
        space.secret(name, {key: blob.bytes().decode() for key, blob in pair.items()})
    trust = {"caSecretRef": {"name": "ca", "key": "ca.crt"}}
    with Receiver(tls=context) as receiver:
        for name in ("one", "two"):
            run = space.fire(name, url=receiver.url, tls=trust | {"clientCertSecretRef": {"name": name}})
            assert run["outcome"] == "Succeeded"
        assert space.fire("anonymous", url=receiver.url, tls=trust)["outcome"] == "Failed"
        untrusting = space.fire("untrusting", url=receiver.url)
        assert untrusting["reason"] == "TLSFailed" and "self-signed" in untrusting["message"]
        misnamed = space.fire("misnamed", url=f"https://localhost:{receiver.port}", tls=trust)
        assert misnamed["message"].endswith("it is for another name")
        junk = {"caSecretRef": {"name": "ca", "key": "junk"}}
        assert space.fire("junk", url=receiver.url, tls=junk)["reason"] == "SecretInvalid"
    assert [arrival.job for arrival in receiver.arrivals] == ["one", "two"]
    assert receiver.arrivals[0].peer != receiver.arrivals[1].peer


def test_an_intermediate_authority_can_be_trusted_by_itself(space):
    intermediate, context = trustme.CA().create_child_ca(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    intermediate.issue_cert("127.0.0.1").configure_cert(context)
    space.secret("ca", {"ca.crt": intermediate.cert_pem.bytes().decode()})
    with Receiver(tls=context) as receiver:
        run = space.fire("job", url=receiver.url, tls={"caSecretRef": {"name": "ca", "key": "ca.crt"}})
    assert run["outcome"] == "Succeeded"


def test_a_connection_is_reused_only_with_the_same_credentials(space, receiver):
    for name in ("one", "two"):
        http = {"url": receiver.url, "headers": [{"name": "Authorization", "value": f"Bearer {name}"}]}
        space.create(name, schedule="@every 2s", jitter="1s", http=http)
    one, two = ({arrival.peer for arrival in receiver.wait(name, 3)} for name in ("one", "two"))
    assert one.isdisjoint(two) and len(one) < 3


def test_variables_are_escaped_for_where_they_land(space, receiver):
    http = {
        "url": receiver.url
        + "/$(RECUR_JOB_NAME)?at=$(RECUR_SCHEDULED_TIME)&since=$(RECUR_LAST_SUCCESS_TIME)",
        "headers": [{"name": "X-Where", "value": "$(RECUR_NAMESPACE) é"}],
        "json": {"id": "$(RECUR_RUN_ID)", "on": ['"$(RECUR_SCHEDULED_DATE)"', "$(HOME) $$(RECUR_RUN_ID)"]},
    }
    space.create("vars", schedule="0 0 * * *", timeZone="Pacific/Auckland", http=http)
    for day in (1, 2):
        span = f"2026-06-0{day}T12:00:00Z"
        space.annotate("vars", {RUN_REQUESTED_AT: soon(day), "recur.dev/run-range": f"{span}/{span}"})
        space.status("vars", runCount=day)
    first, second = receiver.arrivals
    assert first.path == "/vars?at=2026-06-01T12%3A00%3A00Z&since="
    assert second.path == "/vars?at=2026-06-02T12%3A00%3A00Z&since=2026-06-01T12%3A00%3A00Z"
    assert first.headers["X-Where"] == f"{space.name} é"
    assert json.loads(first.body) == {"id": first.run_id, "on": ['"2026-06-02"', "$(HOME) $(RECUR_RUN_ID)"]}


def test_guarantee_10_no_secret_value_is_kept_or_shown(space, receiver, shared):
    canary = "Y2FuYXJ5LXNlY3JldC12YWx1ZQ"

    async def echo(request):
        return web.Response(status=500, text=f"{request.raw_path} {dict(request.headers)}")

    async def garbage(request):
        request.transport.write(f"{canary} is no status line\r\n\r\n".encode())
        request.transport.close()
        return web.Response()

    receiver.answers |= {f"/echo/{canary}": echo, f"/garbage/{canary}": garbage}
    urls = {name: f"{receiver.url}/{name}/{canary}" for name in ("fine", "echo", "garbage")}
    urls |= {
        "closed": f"http://127.0.0.1:1/{canary}",
        "refused": f"http://user:{canary}@127.0.0.9/{canary}",
        "nameless": f"http://{canary}/",
        "plain": f"https://127.0.0.1:{receiver.port}/{canary}",
        "broken": f"ftp://{canary}",
    }
    space.secret("canary", urls | {"token": canary, "lines": f"{canary}\r\nX-Injected: 1"})
    secrets = {
        "headers": [{"name": "Authorization", "valueFrom": from_secret("canary", "token")}],
        "signingSecretRef": {"name": "canary", "key": "token"},
    }
    reasons = {
        name: space.fire(name, urlFrom=from_secret("canary", name), **secrets)["reason"] for name in urls
    }
    split = [{"name": "Authorization", "valueFrom": from_secret("canary", "lines")}]
    reasons["lines"] = space.fire("lines", url=receiver.url, headers=split)["reason"]
    assert reasons == {
        "fine": "Succeeded",
        "echo": "HTTPStatus",
        "garbage": "BadResponse",
        "closed": "ConnectionFailed",
        "refused": "AddressRefused",
        "nameless": "ServiceNotFound",
        "plain": "TLSFailed",
        "broken": "SecretInvalid",
        "lines": "SecretInvalid",
    }
    eventually(lambda: space.records("lines") and space.events("lines"))
    assert space.places_with(shared.replicas[0], canary) == []


def test_guarantee_11_a_job_reaches_its_own_services_and_shared_ones_only(space, cluster):
    other, commons = (Space(cluster, name, None) for name in (f"{space.name}-other", "commons"))
    addresses = [service(where, "reports") for where in (space, other, commons)]
    service(space, "alias", type="ExternalName", externalName=f"reports.{space.name}.svc.cluster.local")
    service(space, "detour", type="ExternalName", externalName=f"reports.{other.name}.svc.cluster.local")
    with Receiver(addresses[0]) as own, Receiver(addresses[1]) as foreign, Receiver(addresses[2]) as common:
        allowed = {
            "short": f"reports:{own.port}",
            "dotted": f"reports.{space.name}:{own.port}",
            "full": f"Reports.{space.name}.svc.cluster.local:{own.port}",
            "address": f"{own.host}:{own.port}",
            "alias": f"alias:{own.port}",
            "common": f"reports.commons.svc:{common.port}",
        }
        for name, host in allowed.items():
            assert space.fire(name, url=f"http://{host}/")["outcome"] == "Succeeded", name
        assert own.of("short")[0].headers["Host"] == allowed["short"]
        for name, host in {
            "named": f"reports.{other.name}.svc",
            "raw": foreign.host,
            "detour": "detour",
        }.items():
            run = space.fire(name, url=f"http://{host}:{foreign.port}/")
            assert run["reason"] == "AddressRefused" and "RECUR_SHARED_NAMESPACES" in run["message"], name
        assert foreign.arrivals == []


def test_a_headless_service_without_a_ready_endpoint_is_named_and_not_called(space):
    service(space, "peers", clusterIP="None", ports=[{"port": 80}])
    run = space.fire("job", url="http://peers/")
    assert (run["reason"], run["message"].endswith("has no ready endpoints")) == ("ServiceNotFound", True)


def test_an_operator_out_of_sockets_blames_no_job(own, receiver):
    space, operator = own.space, psutil.Process(own.start().child.pid)
    space.create("job", schedule="@manual", retry=ONCE, pauseAfterFailures=1, http={"url": receiver.url})
    space.status("job")
    limits = operator.rlimit(psutil.RLIMIT_NOFILE)
    operator.rlimit(psutil.RLIMIT_NOFILE, (3, limits[1]))
    space.annotate("job", {RUN_REQUESTED_AT: soon()})
    eventually(lambda: any(line.get("reason") == "NoNetwork" for line in own.replicas[0].lines()))
    assert receiver.arrivals == []
    operator.rlimit(psutil.RLIMIT_NOFILE, limits)
    space.status("job", runCount=1, phase="Active")
    assert [arrival.headers["Recur-Attempt"] for arrival in receiver.arrivals] == ["1"]
    assert [record["outcome"] for record in space.records("job")] == ["Deferred", "Succeeded"]


def test_guarantee_11_loopback_is_refused_however_it_is_spelled(own, receiver):
    own.start(allow_networks="")
    hosts = ["127.0.0.1", "localhost", "2130706433", "0x7f000001", "127.1", "[::ffff:127.0.0.1]", "[::1]"]
    for number, host in enumerate(hosts):
        own.space.create(f"job-{number}", runAt=soon(), http={"url": f"http://{host}:{receiver.port}/"})
    for number in range(len(hosts)):
        status = own.space.status(f"job-{number}", phase="Completed", consecutiveFailures=0)
        assert condition(status, "Healthy") == ("False", "AddressRefused")
        assert "RECUR_ALLOW_NETWORKS" in status["recentRuns"][0]["message"]
    assert receiver.arrivals == []


@pytest.mark.parametrize("exempt", [False, True])
def test_proxy_variables_are_honoured_and_the_guard_still_applies(own, receiver, exempt):
    with Receiver() as proxy, Receiver(service(own.space, "reports")) as inside:
        proxy_url = proxy.url.replace("//", "//name:word@")
        own.start(env={"HTTP_PROXY": proxy_url, "NO_PROXY": "example.com,127.0.0.0/8" if exempt else ""})
        assert own.space.fire("out", url=f"{receiver.url}/x")["outcome"] == "Succeeded"
        assert own.space.fire("in", url=f"http://reports:{inside.port}")["outcome"] == "Succeeded"
        assert own.space.fire("no", url="http://127.0.0.9/")["reason"] == "AddressRefused"
    assert [arrival.job for arrival in proxy.arrivals] == ([] if exempt else ["out"])
    assert [arrival.job for arrival in receiver.arrivals] == (["out"] if exempt else [])
    assert all(a.headers["Proxy-Authorization"] == "Basic bmFtZTp3b3Jk" for a in proxy.arrivals)


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_tls_goes_through_a_tunnel_whose_proxy_resolves_the_name(own, scheme):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(context)
    trusted = own.cluster.folder / f"{own.name}.pem"
    authority.cert_pem.write_to_path(trusted)
    with Receiver(tls=context) as receiver, Tunnel(receiver.port) as tunnel:
        env = {"ALL_PROXY": f"{scheme}://127.0.0.1:{tunnel.port}", "SSL_CERT_FILE": trusted}
        own.start(env=env, allow_networks="127.0.0.1/32,::1/128")
        assert own.space.fire("job", url=f"https://localhost:{receiver.port}/")["outcome"] == "Succeeded"
    assert tunnel.asked == [(scheme, "localhost")]


def test_a_rotated_secret_is_taken_up(space, receiver):
    space.secret("token", {"value": "old"})
    http = {"url": receiver.url, "headers": [{"name": "X-Key", "valueFrom": from_secret("token", "value")}]}
    space.create("job", schedule="* * * * * *", http=http)
    receiver.wait("job")
    space.secret("token", {"value": "new"})
    eventually(lambda: receiver.arrivals[-1].headers["X-Key"] == "new", timeout=60)

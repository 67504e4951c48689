"""The pure parts of a request: the address guard, what a response means, and who is to blame for none."""

import asyncio
import errno
import resource
import socket

import httpx
import pycurl
import pytest

from e2e.harness.process import free_port
from recur.actions.base import Ended
from recur.actions.http.connections import PoolKey
from recur.actions.http.failures import CurlFailure, no_response
from recur.actions.http.guard import canonical, is_public, service_named
from recur.actions.http.redact import redact
from recur.actions.http.response import Answer, judge, shown_location
from recur.actions.http.route import Route, unresolved
from recur.actions.http.transport import CurlTransport, Delivery
from recur.actions.variables import expand
from recur.api.http import Http
from recur.api.values import instant
from recur.kube.client import ApiError, path
from recur.kube.services import Service, read_services
from recur.store.database import masked

NOW = instant("2027-03-01T00:00:00Z")
PLAIN = Http("http://reports")
NOT_PUBLIC = """
    10.0.0.1. 0xa000001 012.0.0.1 10.1 167772161.
    127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 100.100.100.200
    192.0.0.192 168.63.129.16 34.118.224.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 ::1 ::
    fe80::1%eth0 fd00:ec2::254 fec0::1 ff02::1 ::ffff:169.254.169.254 ::10.0.0.1 64:ff9b::a9fe:a9fe
    64:ff9b:1::1 2002:7f00:1:: 2001::1
"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_guarantee_11_addresses_that_are_not_public(address):
    assert not is_public(canonical(address))


@pytest.mark.parametrize(
    "address", ["8.8.8.8", "172.32.0.1", "2606:4700::1111", "::ffff:1.1.1.1", "64:ff9b::808:808"]
)
def test_public_addresses(address):
    assert is_public(canonical(address))


@pytest.mark.parametrize(
    ("host", "service"),
    [
        ("reports", ("shop", "reports")),
        ("reports.bank.svc", ("bank", "reports")),
        ("reports.bank.svc.cluster.local.", ("bank", "reports")),
        ("reports.bank.svc.example.com", None),
        ("example.com", None),
        ("localhost", None),
        ("2130706433", None),
        ("0x7f000001", None),
        ("3scale", ("shop", "3scale")),
        ("3dca", ("shop", "3dca")),
    ],
)
def test_which_hosts_are_services(host, service):
    assert service_named(host, "shop") == service


def test_a_headless_service_is_at_its_ready_endpoints():
    def service(name, **spec):
        return {"metadata": {"name": name}, "spec": {"type": "ClusterIP", **spec}}

    endpoints = [{"addresses": ["10.0.0.1"]}, {"addresses": ["10.0.0.2"], "conditions": {"ready": False}}]
    slices = [
        {
            "metadata": {"labels": {"kubernetes.io/service-name": name}},
            "addressType": "IPv4",
            "endpoints": endpoints,
        }
        for name in ("db", "web")
    ]
    services = [
        service("db", clusterIP="None"),
        service("web", clusterIP="10.9.0.1", clusterIPs=["10.9.0.1"]),
    ]
    assert read_services(services, slices) == {
        "db": Service(("10.0.0.1",), None),
        "web": Service(("10.9.0.1",), None),
    }


@pytest.mark.parametrize(
    ("header", "wait"),
    [
        ("120", 120),
        ("Mon, 01 Mar 2027 00:10:00 GMT", 600),
        ("Mon Mar  1 00:10:00 2027", 600),
        ("604800", 86400),
        *(
            (nonsense, 0)
            for nonsense in ("-1", "1.5e9", "nan", "9" * 5000, "Mon, 99 Mar 99999 00:00:00 GMT", " ")
        ),
    ],
)
def test_retry_after(header, wait):
    assert judge(Answer(503, retry_after=header), PLAIN, False, (), NOW).not_before == NOW + wait


@pytest.mark.parametrize(
    ("number", "outcome"),
    [
        (errno.EMFILE, "Deferred"),
        (errno.EADDRNOTAVAIL, "Deferred"),
        (errno.ENETUNREACH, "Deferred"),
        (errno.ECONNREFUSED, "Failed"),
        (errno.EHOSTUNREACH, "Failed"),
    ],
)
def test_the_operators_own_lack_of_sockets_or_network_counts_against_no_job(number, outcome):
    failure = CurlFailure(pycurl.E_COULDNT_CONNECT, errno=number)
    assert no_response(failure, False, 1).result.outcome == outcome


def test_a_resolver_that_does_not_answer_counts_against_no_job():
    errors = socket.gaierror(socket.EAI_AGAIN, ""), TimeoutError(), socket.gaierror(socket.EAI_NONAME, "")
    assert [unresolved(error).result.outcome for error in errors] == ["Deferred", "Deferred", "Failed"]


def test_variables_are_expanded_once_and_other_text_stays():
    values = {"RECUR_A": "$(RECUR_B)", "RECUR_B": "b"}
    assert (
        expand("$(RECUR_A) $$(RECUR_B) $(RECUR_C) $$(X) $(RECUR_B", values)
        == "$(RECUR_B) $(RECUR_B) $(RECUR_C) $$(X) $(RECUR_B"
    )


def test_no_name_can_reach_another_api_path():
    assert path("v1", "secrets", "shop", "../../x?y") == "/api/v1/namespaces/shop/secrets/..%2F..%2Fx%3Fy"
    for api_version, name in (
        ("v1", ".."),
        ("v1", ""),
        ("../../api/v1", "x"),
        ("a/v1/namespaces/other", "x"),
    ):
        with pytest.raises(ApiError):
            path(api_version, "secrets", "shop", name)


def test_a_uri_is_shown_without_its_secrets():
    assert masked("mongodb://me:p@s?s@a:1,b/db?tlsCertificateKeyFilePassword=x") == "mongodb://***@a:1,b/db"


def test_a_409_is_transient_only_for_a_request_that_was_sent_before():
    assert [judge(Answer(409), PLAIN, repeated, (), NOW).transient for repeated in (False, True)] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("location", "shown"),
    [
        ("/ok/moved/", "/ok/moved/"),
        ("https://me:pw@login.example.com/in?token=1#x", "https://login.example.com/in"),
        ("/a\x1b[2Jb", "/a?[2Jb"),
        ("/" + "a" * 5000, "/" + "a" * 199),
    ],
)
def test_a_redirect_is_named_without_its_tokens(location, shown):
    message = judge(Answer(308, location=shown_location(location)), PLAIN, False, (), NOW).message
    assert message.startswith(f"The receiver answered 308 and pointed to {shown}; redirects are not followed")


@pytest.mark.parametrize(
    ("secret", "echo", "kept"),
    [
        ("Bearer s3cr3t", "bad token s3cr3t!", "bad token ******!"),
        ("k/ey+value==", '{"k": "k\\/ey+value=="}', '{"k": "k\\/ey+*****=="}'),
        ("abcd/efgh", "?key=abcd%2Fefgh", "?key=****%2F****"),
        ("DeadBeef", "DEADBEEF deadbeef", "******** ********"),
        ("Basic bWU6aHVudGVyMg==", "wrong: hunter2", "wrong: *******"),
        ("0123456789abcdefghijklmnop", "0123456789abcdefghi...", "****************ghi..."),
        ("ab", "cab", "c**"),
    ],
)
def test_guarantee_10_a_secret_is_blanked_however_it_is_echoed(secret, echo, kept):
    assert redact(echo.encode(), [secret.encode()]).decode() == kept


def test_a_process_with_no_file_left_blames_no_job():
    async def send():
        transport, request = CurlTransport(), httpx.Request("GET", f"http://127.0.0.1:{free_port()}/")
        request.extensions = {
            "delivery": Delivery(PoolKey(None, b"", ()), 5, 0, True),
            "route": Route(("127.0.0.1",)),
        }
        limits, results = resource.getrlimit(resource.RLIMIT_NOFILE), []
        for most in (0, limits[0]):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, limits[1]))
            try:
                await transport.handle_async_request(request)
            except Ended as ended:
                results.append(ended.result.reason)
            finally:
                resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        await transport.aclose()
        return results

    assert asyncio.run(send()) == ["NoNetwork", "ConnectionFailed"]

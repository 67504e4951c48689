"""The pure parts of a request: the address guard, what a response means, and who is to blame for none."""

import errno
import socket
import ssl

import aiohttp
import pytest

from recur.actions.http.guard import canonical, is_public, service_named
from recur.actions.http.pool import no_response, tls_context
from recur.actions.http.response import judge
from recur.actions.http.route import unresolved
from recur.actions.variables import expand
from recur.api.values import instant
from recur.kube.client import ApiError, path
from recur.kube.services import Service, read_services
from recur.store.database import masked

NOW = instant("2027-03-01T00:00:00Z")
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
    assert judge(503, header, None, (), NOW).not_before == NOW + wait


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
    assert no_response(aiohttp.ClientConnectorError(None, OSError(number, "why"))).result.outcome == outcome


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


@pytest.mark.parametrize("authority", ["é".encode(), b"not PEM"])
def test_an_unusable_authority_never_falls_back_on_the_systems(authority):
    with pytest.raises(ssl.SSLError):
        tls_context(authority)

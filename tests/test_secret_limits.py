"""The bounds on what one namespace's Secrets may cost the operator."""

import asyncio
import base64
import gc
import weakref

import pytest

from recur.actions.base import Ended
from recur.actions.http.accounts import AccountCredentials, AccountTokens
from recur.actions.http.reader import SecretReader
from recur.allowance import Allowance
from recur.cache import Cache
from recur.validation import parse_spec

KIB = 1024


class Server:
    """Every Secret has the same data. It counts the calls that are under way."""

    def __init__(self, **data):
        self.data, self.busy, self.busiest = data, 0, 0

    async def request(self, method, path, body=None, **_):
        self.busy += 1
        self.busiest = max(self.busiest, self.busy)
        await asyncio.sleep(0)
        self.busy -= 1
        if method == "POST":
            return {"spec": body["spec"], "status": {"token": "t"}}
        name = path.rpartition("/")[2].encode()
        return {
            "data": {key: base64.b64encode(value.replace(b"NAME", name)) for key, value in self.data.items()}
        }


def http(name="hook", keys=("token",), **more):
    headers = [
        {"name": f"H{n}", "valueFrom": {"secretKeyRef": {"name": name, "key": key}}}
        for n, key in enumerate(keys)
    ]
    return parse_spec({"schedule": "@daily", "http": {"url": "https://a", "headers": headers} | more}).http


def trusting(name):
    return http(keys=(), tls={"caSecretRef": {"name": name, "key": "ca"}})


def outcomes(server, *requests):
    """For each (namespace, http) in turn, the Secrets or else the reason."""

    async def read_each():
        reader, found = SecretReader(server), []
        for request in requests:
            try:
                found.append(await reader.read(*request))
            except Ended as ended:
                found.append(ended.result.reason)
        return found

    return asyncio.run(read_each())


def test_an_allowance_keeps_what_is_in_use_and_frees_what_is_not():
    allowance = Allowance(100, seconds=60)
    for key, now in (("first", 0), ("second", 10), ("first", 30)):
        assert allowance.admit("shop", key, 60, now)
    assert [allowance.may_admit("shop", key, 69) for key in ("first", "second", "third")] == [
        True,
        True,
        False,
    ]
    assert allowance.may_admit("other", "third", 69) and allowance.may_admit("shop", "third", 70)


def test_an_object_that_grows_counts_as_a_new_one():
    allowance = Allowance(100, seconds=60)
    assert all(allowance.admit("shop", key, 10, 0) for key in range(5))
    assert [allowance.admit("shop", key, 50, 1) for key in range(5)] == [True, True, False, False, False]


def test_a_request_holds_only_the_keys_that_it_uses():
    assert outcomes(Server(token=b"t", unused=b"u"), ("shop", http())) == [{"hook": {"token": b"t"}}]


@pytest.mark.parametrize(
    ("request_", "size", "usable"),
    [
        (http(), 64 * KIB, True),
        (http(), 64 * KIB + 1, False),
        (http(keys=["token"] * 3), 22 * KIB, False),
        (trusting("bundle"), 512 * KIB, True),
        (trusting("bundle"), 512 * KIB + 1, False),
    ],
)
def test_the_limits_on_one_requests_values(request_, size, usable):
    (found,) = outcomes(Server(token=bytes(size), ca=bytes(size)), ("shop", request_))
    assert (found != "SecretInvalid") == usable


def test_past_the_budget_only_a_namespaces_further_secrets_wait():
    requests = [("shop", http(f"s{n}")) for n in (*range(66), 0)] + [("other", http("s65"))]
    found = outcomes(Server(token=b"t", unused=bytes(2**20)), *requests)
    assert [number for number, each in enumerate(found) if each == "OverBudget"] == [64, 65]


@pytest.mark.parametrize(("content", "refused"), [(b"NAME", [3, 4]), (b"same", [])])
def test_only_distinct_large_bundles_count(content, refused):
    found = outcomes(Server(ca=content + bytes(230 * KIB)), *(("shop", trusting(f"s{n}")) for n in range(5)))
    assert [number for number, each in enumerate(found) if each == "OverBudget"] == refused


@pytest.mark.parametrize(("size", "prepared"), [(8 * KIB, True), (8 * KIB + 1, False)])
def test_large_values_are_not_held_ahead_of_a_burst(size, prepared):
    async def peek():
        reader = SecretReader(Server(token=bytes(size)))
        await reader.read("shop", http())
        return reader.peek("shop", http())

    assert (asyncio.run(peek()) is not None) == prepared


def test_a_namespace_asks_the_api_server_for_a_few_secrets_and_tokens_at_a_time():
    secrets, tokens = Server(token=b"t"), Server()

    async def burst():
        reader, accounts = SecretReader(secrets), AccountTokens(tokens)
        await asyncio.gather(*(reader.read("shop", http(f"s{n}")) for n in range(100)))
        await asyncio.gather(*(accounts.fetch(AccountCredentials("shop", "a", str(n))) for n in range(100)))

    asyncio.run(burst())
    assert (secrets.busiest, tokens.busiest) == (8, 4)


def test_a_cache_lets_go_of_an_answer_that_it_has_replaced():
    async def fetch(_):
        return Server()

    async def replace():
        cache = Cache(fetch, 30)
        first = weakref.ref(await cache.get("key"))
        await cache.get("key", max_age=1e-9)
        gc.collect()
        return first()

    assert asyncio.run(replace()) is None

"""The token cache in virtual time, and the pure parts of polling."""

import asyncio
import random
from typing import NamedTuple

import httpx
import pytest
from msgspec.structs import replace

from e2e.simulation.loop import VirtualLoop
from recur.actions.base import Ended, deferred
from recur.actions.http import locations
from recur.actions.http.polling import pause
from recur.actions.http.tokens import Token, Tokens
from recur.api.http import Poll

FIRST = httpx.URL("https://api.example/hooks/s3cret")


class Client(NamedTuple):
    namespace: str


class Server:
    def __init__(self):
        self.loop, self.asked, self.takes, self.down = VirtualLoop(), [], 0.1, False
        self.tokens = Tokens(self._issue, self.loop.time)

    async def _issue(self, _):
        self.asked.append(round(self.loop.time()))
        await asyncio.sleep(self.takes)
        if self.down:
            raise deferred("TokenUnavailable", "down")
        return Token(f"token-{len(self.asked)}", 100)

    def get(self, at):
        """The token or the reason why there is none, and how long that took."""

        async def get():
            await asyncio.sleep(at - self.loop.time())
            try:
                found = await self.tokens.get(Client("shop"))
            except Ended as ended:
                found = ended.result.reason
            took = round(self.loop.time() - at, 1)
            await asyncio.sleep(0.01)  # for a renewal to begin
            return found, took

        return self.loop.run_until_complete(get())


def test_a_token_is_renewed_in_the_background_and_used_until_shortly_before_it_expires():
    server = Server()
    assert [server.get(at) for at in (0, 79, 81, 82)] == [
        ("token-1", 0.1),
        ("token-1", 0),
        ("token-1", 0),
        ("token-2", 0),
    ]
    server.down = True
    assert [server.get(at) for at in (170, 175, 177)] == [
        ("token-2", 0),
        ("token-2", 0),
        ("TokenUnavailable", 0.1),
    ]


def test_a_run_waits_five_seconds_for_a_slow_server_and_one_after_it_has_failed():
    server = Server()
    server.takes, server.down = 10, True
    assert [server.get(at)[1] for at in (0, 6, 10.5, 12, 14)] == [5, 0, 0, 1, 0]
    assert server.asked == [0, 12]


def test_many_401s_at_once_fetch_one_fresh_token():
    server, client = Server(), Client("shop")
    old, _ = server.get(0)

    async def refuse(token):
        return set(await asyncio.gather(*(server.tokens.replace(client, token) for _ in range(50))))

    assert server.loop.run_until_complete(refuse(old)) == {"token-2"}
    assert server.loop.run_until_complete(refuse("token-2")) == {None}


@pytest.mark.parametrize(
    ("interval", "asked", "failures", "wait"),
    [
        (None, 0, 0, 5),
        (None, 1, 0, 1),
        ("1m", 1, 0, 60),
        ("1s", 30, 0, 30),
        ("1ms", 0, 0, 0.1),
        (None, 0, 2, 20),
        (None, 0, 9999, 60),
        ("5m", 0, 3, 300),
    ],
)
def test_the_wait_between_polls(interval, asked, failures, wait):
    assert pause(Poll(interval=interval), asked, failures) == wait


def test_a_stored_location_has_no_secret_and_gives_the_same_url_again():
    pick, values = random.Random(1), {"url 1": "s3cret", "token": "a/b+c=", "header x": "s3cret-long"}
    pieces = ["/", "work", "{token}", "}", "?a=", "&", "s3cret", "s3cret-long", "a%2Fb%2Bc%3D", "a/b+c=", "é"]
    for _ in range(500):
        url = FIRST.join("/x" + "".join(pick.choices(pieces, k=6)))
        operation = locations.to_operation(url, values, 0)
        assert not any(value in operation.location for value in ("s3cret", "a/b+c=", "a%2Fb"))
        expected = str(url).replace("{", "%7B").replace("}", "%7D")
        assert str(locations.to_url(operation, FIRST, values)) == expected


@pytest.mark.parametrize(
    "location", ["//other.example/x", "@other.example/", "https://other.example/", "/\r\nA: b", "/{gone}"]
)
def test_guarantee_6_no_stored_location_leads_to_another_origin(location):
    operation = replace(locations.to_operation(FIRST, {}, 0), location=location)
    url = locations.to_url(operation, FIRST, {})
    assert url is None or (url.netloc, url.raw_path[:1]) == (b"api.example", b"/")


@pytest.mark.parametrize("echo", ["abc%2fdef%2bghi%3d", "abc/def%2Bghi%3D"])
def test_guarantee_10_a_secret_in_a_location_is_found_however_it_is_encoded(echo):
    assert (
        locations.to_operation(FIRST.join(f"/x?k={echo}"), {"token": "abc/def+ghi="}, 0).location
        == "/x?k={token encoded}"
    )


def test_one_receivers_401_takes_no_token_from_other_jobs():
    server = Server()
    old, _ = server.get(0)
    server.down = True
    with pytest.raises(Ended):
        server.loop.run_until_complete(server.tokens.replace(Client("shop"), old))
    assert server.get(5) == (old, 0)

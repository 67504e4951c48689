"""Which proxy leads to the API server. The cases are Go's rules, which kubectl follows."""

import pytest
from yarl import URL

from recur.kube.proxy import proxy_for
from recur.settings import Unusable


@pytest.mark.parametrize(
    ("server", "no_proxy", "direct"),
    [
        ("api.example.com", "", False),
        ("api.example.com", "*", True),
        ("api.example.com", "other.org, EXAMPLE.com", True),
        ("api.example.com", ".example.com", True),
        ("api.example.com", "*.example.com", True),
        ("example.com", ".example.com", False),
        ("notexample.com", "example.com", False),
        ("example.com:6443", "example.com:6443", True),
        ("example.com:6443", "example.com:443", False),
        ("example.com", "example.com:443", True),
        ("192.0.2.7", "192.0.2.0/24", True),
        ("192.0.2.7", "2.7,192.0.3.0/24", False),
        ("[2001:db8::1]:6443", "[2001:db8::1]:6443", True),
        ("[2001:db8::1]", "2001:db8::/32", True),
        ("localhost", "", True),
        ("127.0.0.1", "", True),
    ],
)
def test_no_proxy(server, no_proxy, direct):
    found = proxy_for(URL(f"https://{server}"), "", {"HTTPS_PROXY": "proxy:3128", "NO_PROXY": no_proxy})
    assert found == (None if direct else URL("http://proxy:3128"))


def test_which_source_wins():
    server, env = URL("https://example.com"), {"HTTPS_PROXY": "upper", "https_proxy": "lower"}
    assert proxy_for(server, "", env).host == "upper"
    assert proxy_for(server, "socks5://own", env | {"NO_PROXY": "*"}).host == "own"
    assert proxy_for(server, "", {"HTTP_PROXY": "a", "ALL_PROXY": "b"}) is None


def test_an_unusable_proxy_is_refused_without_its_password():
    with pytest.raises(Unusable, match=r"^HTTPS_PROXY is not an http, https or socks5 URL$"):
        proxy_for(URL("https://example.com"), "", {"HTTPS_PROXY": "ftp://me:secret@proxy"})

"""What libcurl's errors mean for a run. Pure.

The messages are Recur's own, because libcurl's may quote a host that comes from a Secret.
"""

import errno
import os
import re
from typing import NamedTuple

import pycurl

from recur.actions.base import Ended, deferred, failed
from recur.actions.http.transfer import READ_LIMIT
from recur.api.values import spelled

_OUR_FAULT = {errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, errno.EADDRNOTAVAIL}
_OUR_FAULT |= {errno.ENETUNREACH, errno.ENETDOWN, errno.EAFNOSUPPORT}
_WEIRD_REPLY, _SOCKS_REFUSED, _TOO_LARGE = 8, 97, 100  # pycurl has no names for these
_VERIFY_RESULT = re.compile(r"(?:result|problem): ([-a-z ]+)")


class CurlFailure(NamedTuple):
    """What libcurl reports about a transfer that failed."""

    code: int
    text: str = ""
    errno: int = 0
    proxy_status: int = 0  # the answer to CONNECT


def no_network(number: int) -> Ended:
    return deferred("NoNetwork", f"The operator cannot open a connection: {os.strerror(number)}")


def no_response(failure: CurlFailure, proxied: bool, timeout: float) -> Ended:
    code = failure.code
    if code == pycurl.E_OPERATION_TIMEDOUT:
        return failed("Timeout", f"No answer came within {spelled(timeout)}", transient=True)
    if failure.proxy_status >= 300:
        return failed("ProxyRefused", f"The proxy answered {failure.proxy_status}", transient=True)
    if proxied and code in (pycurl.E_COULDNT_CONNECT, pycurl.E_COULDNT_RESOLVE_PROXY):
        return deferred("ProxyUnavailable", "Cannot connect to the proxy")
    if code == _SOCKS_REFUSED:
        return failed("ProxyRefused", "The SOCKS proxy did not make the connection", transient=True)
    if code == pycurl.E_COULDNT_CONNECT:
        if failure.errno in _OUR_FAULT or not failure.errno:  # Without one, it could not make a socket.
            return no_network(failure.errno or errno.EMFILE)
        return failed("ConnectionFailed", f"Cannot connect: {os.strerror(failure.errno)}", transient=True)
    if code in (pycurl.E_OUT_OF_MEMORY, pycurl.E_SSL_CACERT_BADFILE):
        return deferred("NoNetwork", "The operator has no memory or files left, or no CA certificates")
    if code == pycurl.E_PEER_FAILED_VERIFICATION:
        found = _VERIFY_RESULT.search(failure.text)
        why = found[1].strip() if found else "it is for another name"
        return failed("TLSFailed", f"The receiver's certificate was not accepted: {why}", transient=True)
    if code in (pycurl.E_SSL_CONNECT_ERROR, pycurl.E_SSL_CERTPROBLEM) or " alert " in failure.text:
        return failed("TLSFailed", "The TLS handshake failed", transient=True)
    if code in (_WEIRD_REPLY, pycurl.E_UNSUPPORTED_PROTOCOL, _TOO_LARGE):
        return failed("BadResponse", "The answer was not valid HTTP", transient=True)
    if code == pycurl.E_URL_MALFORMAT:
        return failed("InvalidURL", "The URL has a character that cannot be sent")
    return failed("ConnectionFailed", "The connection ended before an answer came", transient=True)


def why_cut_short(failure: CurlFailure) -> str:
    """Says why an answer did not end, after its status had come."""
    if failure.code == pycurl.E_OPERATION_TIMEDOUT:
        return "had not ended when http.timeout passed"
    if failure.code == pycurl.E_WRITE_ERROR:
        return f"was longer than {READ_LIMIT // 2**20} MiB"
    return "broke off, or was malformed"

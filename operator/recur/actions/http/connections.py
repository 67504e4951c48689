"""libcurl's connections, in pools that keep different credentials apart."""

import asyncio
import ssl
import tempfile
import time
from collections.abc import Hashable
from pathlib import Path
from typing import NamedTuple

import pycurl

from recur import tls
from recur.actions.http.transfer import Transfer

_IDLE = 4  # seconds; Node and uvicorn close idle connections after 5
_MOST_IDLE = 4096  # connections in one pool
_KEEPALIVE = 60  # seconds of silence between TCP probes; some NAT gateways forget a flow after 240
_Trust = tuple[bytes, bool]  # own authorities, and whether the system's count too
_SYSTEM: _Trust = b"", True


class PoolKey(NamedTuple):
    """Requests share a connection only if all of this is equal: a server may bind credentials to one."""

    authorities: bytes | None  # PEM; None is the system's
    identity: bytes  # a PEM key with its chain
    credentials: tuple[Hashable, ...] = ()
    and_system: bool = False  # the system's authorities are trusted beside the given ones
    proxy: str | None = None

    @property
    def trust(self) -> _Trust:
        return _SYSTEM if self.authorities is None else (self.authorities, self.and_system)


class _TrustStore:
    """Runs the transfers that trust one set of authorities.

    libcurl parses a bundle anew for each connection unless it is a file, and remembers one file per multi.
    """

    def __init__(self, certificates: tuple[bytes, ...]) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._file.write(b"\n".join(certificates))
        self.path = f"/dev/fd/{self._file.fileno()}"
        self.multi = pycurl.AsyncCurlMulti()
        self.multi.setopt(pycurl.M_MAXCONNECTS, _MOST_IDLE)

    async def close(self) -> None:
        await self.multi.aclose()
        self._file.close()


class Pool:
    """The open connections for one key, and the handles that use them."""

    def __init__(self, key: PoolKey, trust: _TrustStore, system: _TrustStore) -> None:
        self._key, self._trust, self._system = key, trust, system
        self._share = pycurl.CurlShare()
        self._share.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_CONNECT)
        self._free: list[Transfer] = []
        self._busy, self._used_at = 0, 0.0

    def take(self) -> Transfer:
        transfer = self._free.pop() if self._free else Transfer(self._new_handle(), self._trust.multi)
        self._busy += 1
        return transfer

    def give_back(self, transfer: Transfer) -> None:
        self._busy, self._used_at = self._busy - 1, time.monotonic()
        self._free.append(transfer)

    @property
    def idle(self) -> bool:
        return not self._busy and time.monotonic() - self._used_at > _IDLE

    def close(self) -> None:
        for transfer in self._free:
            transfer.curl.close()
        self._share.close()

    def _new_handle(self) -> pycurl.Curl:
        curl, key = pycurl.Curl(), self._key
        options: dict[int, object] = {
            pycurl.SHARE: self._share,
            pycurl.PROTOCOLS: pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS,
            pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,
            pycurl.PATH_AS_IS: 1,
            pycurl.NOSIGNAL: 1,
            pycurl.MAXAGE_CONN: _IDLE,
            pycurl.TCP_KEEPALIVE: 1,
            pycurl.TCP_KEEPIDLE: _KEEPALIVE,
            pycurl.TCP_KEEPINTVL: _KEEPALIVE,
            pycurl.CAINFO: self._trust.path,
            pycurl.CAPATH: None,
            pycurl.PROXY_CAINFO: self._system.path,
            pycurl.PROXY_CAPATH: None,
            # The router has decided on the proxy, so libcurl must not read the environment.
            pycurl.PROXY: key.proxy or "",
            pycurl.NOPROXY: "",
        }
        if key.identity:  # A resumed TLS session would carry it to other pools.
            options |= {pycurl.SSLCERT_BLOB: key.identity, pycurl.SSLKEY_BLOB: key.identity}
            options[pycurl.SSL_SESSIONID_CACHE] = 0
        for option, value in options.items():
            curl.setopt(option, value)
        return curl


class Pools:
    """Makes a pool when it is first needed, and closes it once it is idle."""

    def __init__(self) -> None:
        self._system = tls.certificates(_system_authorities())
        self._trusts: dict[_Trust, _TrustStore] = {_SYSTEM: _TrustStore(self._system)}
        self._pools: dict[PoolKey, Pool] = {}
        self._closer: asyncio.Task[None] | None = None

    def __getitem__(self, key: PoolKey) -> Pool:
        """Raises OSError if the process has no room for another file."""
        if pool := self._pools.get(key):
            return pool
        if key.trust not in self._trusts:
            own = tls.certificates(key.authorities or b"")
            self._trusts[key.trust] = _TrustStore(own + self._system if key.and_system else own)
        pool = self._pools[key] = Pool(key, self._trusts[key.trust], self._trusts[_SYSTEM])
        if self._closer is None or self._closer.done():
            self._closer = asyncio.create_task(self._close_idle())
        return pool

    async def close(self) -> None:
        if self._closer:
            self._closer.cancel()
        for trust in list(self._trusts.values()):
            await trust.close()

    async def _close_idle(self) -> None:
        while self._pools:
            await asyncio.sleep(1)
            for key in [key for key, pool in self._pools.items() if pool.idle]:
                self._pools.pop(key).close()
            unused = self._trusts.keys() - {_SYSTEM, *(key.trust for key in self._pools)}
            for trust in [self._trusts.pop(name) for name in unused]:
                await trust.close()


def _system_authorities() -> bytes:
    """What OpenSSL would trust, with SSL_CERT_FILE and SSL_CERT_DIR applied."""
    paths = ssl.get_default_verify_paths()
    files = [Path(paths.cafile)] if paths.cafile else []
    files += Path(paths.capath).glob("????????.[0-9]") if paths.capath else []
    return b"\n".join(file.read_bytes() for file in files if file.is_file())

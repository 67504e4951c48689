"""One request and its answer, on a libcurl handle."""

import asyncio
import contextlib
import re

import httpx
import pycurl

READ_LIMIT = 256 * 2**20
SMALL_BODY = 20 * 1024
_ABORT = -1
_ANNOUNCES_BODY = re.compile(rb"^(content-length:\s*0*[1-9]|transfer-encoding:)", re.IGNORECASE)
_NO_CONTENT = re.compile(rb"HTTP/\S+ (204|304)")


class Transfer:
    """Reads an answer to its end, because hanging up can kill the receiver's work, and keeps its start."""

    __slots__ = (
        "_complete",
        "_keep",
        "_multi",
        "_room",
        "_room_holder",
        "chunks",
        "curl",
        "lines",
        "sends",
        "size",
    )

    def __init__(self, curl: pycurl.Curl, multi: pycurl.AsyncCurlMulti) -> None:
        self.curl, self._multi = curl, multi
        self._room_holder: asyncio.Task[None] | None = None
        curl.setopt(pycurl.PREREQFUNCTION, self._before_send)
        curl.setopt(pycurl.HEADERFUNCTION, self._on_header)
        curl.setopt(pycurl.WRITEFUNCTION, self._on_body)

    def load(
        self, request: httpx.Request, server_name: str | None, keep: int, room: asyncio.Semaphore | None
    ) -> None:
        """Makes the handle ready for a request. `keep` is how many bytes of the answer's body to keep.

        With `room`, reading stops after a small body's worth until that has been acquired.
        """
        setopt, method, content = self.curl.setopt, request.method, request.content
        url = request.url.copy_with(host=server_name) if server_name else request.url
        self._keep, self._room = keep, room
        setopt(pycurl.URL, b"%s://%s%s" % (url.raw_scheme, url.netloc, url.raw_path))
        if content:
            setopt(pycurl.POSTFIELDS, content)
        else:
            setopt(pycurl.HTTPGET, 1)
        setopt(pycurl.NOBODY, method == "HEAD")
        setopt(pycurl.CUSTOMREQUEST, method)
        # To libcurl, `Name;` is an empty header, and `Name:` removes one that it would add.
        lines = [b"%s: %s" % (name, value) if value else name + b";" for name, value in request.headers.raw]
        setopt(pycurl.HTTPHEADER, [*lines, b"Expect:", b"Content-Type:"])

    def unload(self) -> None:
        """Lets go of the answer's body, and of the room for it."""
        if self._room_holder:
            self._room_holder.cancel()
        self._room = self._room_holder = None
        self.chunks: list[bytes] = []

    async def perform(self, address: str | None, timeout: float, to_connect: float, new: bool) -> None:
        """Sends the request to `address`, whatever its URL says, or else to the proxy. Raises pycurl.error.

        With `new`, it gets a connection of its own.
        """
        setopt = self.curl.setopt
        self.lines: list[bytes] = []
        self.chunks, self.size, self.sends, self._complete = [], 0, 0, False
        host = f"[{address}]" if address and ":" in address else address
        setopt(pycurl.CONNECT_TO, [f"::{host}:"] if host else [])
        setopt(pycurl.TIMEOUT_MS, max(1, int(timeout * 1000)))
        setopt(pycurl.CONNECTTIMEOUT_MS, max(1, int(to_connect * 1000)))
        setopt(pycurl.FRESH_CONNECT, new)
        setopt(pycurl.FORBID_REUSE, new)
        try:
            await self._multi.add_handle(self.curl)  # Cancelling this closes the connection.
        except pycurl.error:
            if not self._complete:
                raise

    @property
    def status(self) -> int | None:
        """The final status, if one has come."""
        status: int = self.curl.getinfo(pycurl.RESPONSE_CODE)
        return status if status >= 200 and self.lines else None

    @property
    def met_dead_connection(self) -> bool:
        """A reused connection ended before any byte of the answer."""
        return self.sends > 1

    def _before_send(self, *_: object) -> int:
        """libcurl would try again by itself, but on other old connections, and up to five times."""
        self.sends += 1
        self.lines.clear()  # They may hold a proxy's answer to CONNECT.
        return pycurl.PREREQFUNC_OK if self.sends == 1 else pycurl.PREREQFUNC_ABORT

    def _on_header(self, line: bytes) -> int | None:
        lines = self.lines
        if line.startswith(b"HTTP/"):  # What came before was an interim answer.
            lines.clear()
        lines.append(line)
        if len(line) <= 2 and _NO_CONTENT.match(lines[0]) and any(map(_ANNOUNCES_BODY.match, lines)):
            self._complete = True
            return _ABORT  # Otherwise its stray body would be read as the start of the next answer.
        return None

    def _on_body(self, chunk: bytes) -> int | None:
        if self._room and self.size + len(chunk) > SMALL_BODY:
            self._room_holder, self._room = asyncio.create_task(self._hold(self._room)), None
            return pycurl.WRITEFUNC_PAUSE  # libcurl brings this chunk again.
        if self.size < self._keep:
            self.chunks.append(chunk[: self._keep - self.size])
        self.size += len(chunk)
        return _ABORT if self.size > READ_LIMIT else None

    async def _hold(self, room: asyncio.Semaphore) -> None:
        async with room:
            with contextlib.suppress(pycurl.error):  # The transfer has just ended.
                self.curl.pause(pycurl.PAUSE_CONT)
            await asyncio.Future()  # until `unload`

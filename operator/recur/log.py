"""The log: one JSON object a line, on standard output."""

import asyncio
import logging
import sys
import time
import traceback

import msgspec

from recur.api.values import stamp

_THROTTLE = 10  # seconds between lines about the same trouble
_encode = msgspec.json.Encoder(enc_hook=str).encode
_threshold = logging.INFO
_pending: list[bytes] = []
_last_said: dict[tuple[str, str], float] = {}


def configure(level: str) -> None:
    global _threshold
    _threshold = logging.getLevelNamesMapping()[level]
    # Libraries stay at WARNING whatever the level: below it they quote URLs and bodies.
    logging.basicConfig(level=max(_threshold, logging.WARNING), handlers=[_Libraries()], force=True)
    logging.captureWarnings(True)
    for chatty in ("kopf._core.reactor.observation", "aiohttp.client", "aiohttp.internal"):
        logging.getLogger(chatty).setLevel(logging.ERROR)


def info(message: str, **fields: object) -> None:
    _write(logging.INFO, message, fields)


def warning(message: str, **fields: object) -> None:
    _write(logging.WARNING, message, fields)


def crash(message: str, error: BaseException, **fields: object) -> None:
    """A fault in Recur. The exception's text is left out, since it may quote a Secret."""
    stack = "".join(traceback.format_tb(error.__traceback__))
    _write(logging.ERROR, message, fields | {"error": type(error).__name__, "stack": stack})


def warn_throttled(message: str, doing: str, **fields: object) -> None:
    """A warning that an outage would otherwise repeat many times a second."""
    if time.monotonic() - _last_said.get((message, doing), -_THROTTLE) >= _THROTTLE:
        _last_said[message, doing] = time.monotonic()
        warning(message, doing=doing, **fields)


def flush() -> None:
    lines = b"".join(_pending)
    _pending.clear()
    sys.stdout.buffer.write(lines)
    sys.stdout.buffer.flush()


def _write(level: int, message: str, fields: dict[str, object]) -> None:
    if level < _threshold:
        return
    now = time.time()
    at = f"{stamp(int(now))[:-1]}.{int(now % 1 * 1000):03d}Z"
    line = {"time": at, "level": logging.getLevelName(level).lower(), "message": message, **fields}
    _pending.append(_encode(line) + b"\n")
    if len(_pending) == 1:  # one write for all the lines of this turn of the event loop
        try:
            asyncio.get_running_loop().call_soon(flush)
        except RuntimeError:
            flush()


class _Libraries(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "kopf._cogs.clients.api" or record.getMessage().startswith("Request attempt"):
            warn_throttled("The watch cannot reach the API server", "watch", error=record.getMessage())
        elif record.exc_info and record.exc_info[1]:
            crash(record.getMessage(), record.exc_info[1], logger=record.name)
        else:
            _write(record.levelno, record.getMessage(), {"logger": record.name})

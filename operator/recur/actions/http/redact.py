"""Blanks the values of Secrets out of what a receiver has answered. Pure."""

import base64
import contextlib
import re
from collections.abc import Iterable

LOOKAHEAD = 16 * 1024  # bytes to read past those that are kept, so that a value on the edge is found whole
_WORD = re.compile(rb"[A-Za-z0-9]{4,}")
_PIECE = 8  # bytes of a long word, which an echo may cut short
_MOST_WORDS = 2048


def redact(text: bytes, values: Iterable[bytes]) -> bytes:
    """Receivers echo parts of a value, escaped for JSON, URLs or HTML. So each word of it is blanked too."""
    hidden: set[bytes] = set()
    for value in map(bytes.strip, values):
        forms = [value]
        if value[:6].lower() == b"basic ":
            with contextlib.suppress(ValueError):
                forms += base64.b64decode(value[6:]).split(b":", 1)
        for form in filter(None, forms):
            hidden.add(form.lower())
            for word in _WORD.findall(form.lower()):
                hidden.update(
                    [word], (word[at : at + _PIECE] for at in range(0, len(word) - _PIECE + 1, _PIECE))
                )
    if len(hidden) > _MOST_WORDS:
        return b""
    lower, blanked = text.lower(), bytearray(text)
    for word in hidden:
        word = word[:LOOKAHEAD]
        start = lower.find(word)
        while start >= 0:
            blanked[start : start + len(word)] = b"*" * len(word)
            start = lower.find(word, start + len(word))
    return bytes(blanked)

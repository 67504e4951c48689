"""Paths to one field of an object, such as `.status.conditions[?(@.type=="Complete")].status`."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import msgspec

from recur.api.base import shown

# A key, an index, or the key and value that pick an item of a list.
Step = str | int | tuple[str, str]

_STEP = re.compile(
    r"""\.(?P<key>(?:[\w/-]|\\\.)+)
      | \[(?P<index>-?[0-9]{1,9})\]
      | \[(?P<quote>["'])(?P<quoted>[^"']+)(?P=quote)\]
      | \[\?\(@\.(?P<by>[\w-]+)\ *==\ *(?P<mark>["'])(?P<value>[^"']*)(?P=mark)\)\]""",
    re.VERBOSE,
)


@lru_cache(maxsize=1024)
def steps(path: str) -> tuple[Step, ...]:
    """The parts of a path. The first dot is optional, and so are the braces that kubectl wants."""
    text = path[1:-1] if path.startswith("{") and path.endswith("}") else path
    text = text.removeprefix("$")
    text = text if text.startswith((".", "[")) else f".{text}"
    found: list[Step] = []
    position = 0
    while position < len(text):
        match = _STEP.match(text, position)
        if match is None:
            raise ValueError(
                f"{shown(path)} is not a path such as .status.phase"
                ' or .status.conditions[?(@.type=="Complete")].status'
            )
        if match["index"]:
            found.append(int(match["index"]))
        elif match["by"]:
            found.append((match["by"], match["value"]))
        else:
            found.append(match["quoted"] or match["key"].replace("\\.", "."))
        position = match.end()
    return tuple(found)


def lookup(path: str, obj: Any) -> Any:
    """The value at a valid path, or None if the object has nothing there."""
    for step in steps(path):
        if isinstance(step, str):
            obj = obj.get(step) if isinstance(obj, dict) else None
        elif not isinstance(obj, list):
            return None
        elif isinstance(step, int):
            obj = obj[step] if -len(obj) <= step < len(obj) else None
        else:
            key, value = step
            obj = next((item for item in obj if isinstance(item, dict) and item.get(key) == value), None)
    return obj


def verdict(value: object, succeeded: Iterable[object], failed: Iterable[object]) -> bool | None:
    """Whether a value means success; None if neither list has it. `"True"` and `true` are one value."""
    if value is None:
        return None
    text = as_text(value)
    if text in map(as_text, succeeded):
        return True
    return False if text in map(as_text, failed) else None


def as_text(value: object) -> str:
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return text.lower() if text in ("True", "False") else text

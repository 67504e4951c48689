"""YAML as kubectl reads it: dates and times stay text, keys are text, and `no` is false."""

import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

MAX_DEPTH = 100
_MAX_ALIASED = 200_000  # values that aliases may add to one document

_CONSTANTS: dict[str, bool | None] = {"": None, "~": None}
for _value, _words in (None, "null"), (True, "y yes true on"), (False, "n no false off"):
    _CONSTANTS |= {form: _value for word in _words.split() for form in (word, word.title(), word.upper())}
_INTEGER = re.compile(r"[-+]?(0x[0-9a-fA-F]{1,16}|0o?[0-7]{1,22}|0b[01]{1,64}|0|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NEEDS_QUOTES = re.compile(r"(schedule:|-)\s+((\*[ /,]|@|\? ).*?)\s*(#.*)?$")


class Unreadable(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


def plain_value(text: str) -> Any:
    """What text without quotes stands for."""
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if text[0] in "+-.0123456789":
        digits = text.replace("_", "")
        if _INTEGER.fullmatch(digits):
            return int(digits, 8 if re.match("[-+]?0[0-7]", digits) else 0)
        if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
            return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text


class _Document:
    """Builds values from a parser's events, within bounds on depth and on what aliases add."""

    def __init__(self, parser: Any) -> None:
        self._next = parser.get_event
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = self._aliased = 0
        self.repeated: list[tuple[int, str]] = []

    def value(self, event: Any, depth: int = 0) -> Any:
        kind, before = type(event), self._size
        self._size += 1
        if kind is yaml.AliasEvent:
            return self._alias(event)
        if kind is yaml.ScalarEvent:
            self._size += len(event.value) // 64
            typed = event.tag.endswith((":int", ":bool", ":float", ":null")) if event.tag else not event.style
            value = plain_value(event.value) if typed else event.value
        elif depth > MAX_DEPTH:
            raise Unreadable(event.start_mark.line + 1, f"values are nested more than {MAX_DEPTH} deep")
        elif kind is yaml.SequenceStartEvent:
            value = []
            while type(item := self._next()) is not yaml.SequenceEndEvent:
                value.append(self.value(item, depth + 1))
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before
        return value

    def _alias(self, event: Any) -> Any:
        line = event.start_mark.line + 1
        if event.anchor not in self._anchors:
            raise Unreadable(line, f"*{event.anchor} refers to no anchor; if it is text, quote it")
        value, size = self._anchors[event.anchor]
        self._size += size
        self._aliased += size
        if self._aliased > _MAX_ALIASED:
            raise Unreadable(line, f"aliases expand to more than {_MAX_ALIASED} values")
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key, value = self.value(event, depth), self.value(self._next(), depth)
            if isinstance(key, dict | list):
                raise Unreadable(
                    event.start_mark.line + 1, "a key must be text; render a {{ template }} first"
                )
            if key == "<<":
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise Unreadable(
                            event.start_mark.line + 1, "<< takes a mapping or a list of mappings"
                        )
                    merged = source | merged
                continue
            key = key if isinstance(key, str) else str(key).lower()
            if key in own:
                self.repeated.append((event.start_mark.line + 1, key))
            own[key] = value
        return merged | own if merged else own


def _explain(error: yaml.MarkedYAMLError, text: str) -> Unreadable:
    number = error.problem_mark.line if error.problem_mark else 0
    line = "".join(text.split("\n")[number : number + 1])[:500]
    if found := _NEEDS_QUOTES.search(line):
        return Unreadable(number + 1, f'YAML cannot read a value that starts so; quote it: "{found[2]}"')
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return Unreadable(number + 1, "the line is indented with a tab; use spaces")
    if line.startswith("```"):
        return Unreadable(number + 1, "this is a Markdown fence, not YAML; remove it")
    for near, content in enumerate(text.split("\n")[: number + 1][-2:], max(number, 1)):
        if "\N{NO-BREAK SPACE}" in content:
            return Unreadable(near, "the line has a no-break space, as text from a web page may; retype it")
    opened = error.context_mark
    context = (
        f" {error.context} that starts on line {opened.line + 1}" if opened and opened.line != number else ""
    )
    return Unreadable(number + 1, f"not valid YAML: {error.problem}{context}")


def documents(text: str) -> Iterator[tuple[Any, range, list[tuple[int, str]]]]:
    """Each document's value, the lines that the value is on (from 0), and its repeated keys."""
    parser: Any = yaml.CBaseLoader(text)
    try:
        while (event := parser.get_event()) is not None:
            if type(event) is yaml.DocumentStartEvent:
                document, first = _Document(parser), parser.get_event()
                value = document.value(first)
                end = parser.get_event().start_mark
                yield value, range(first.start_mark.line, end.line + bool(end.column)), document.repeated
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise Unreadable(line, f"not valid YAML: {error.reason}") from None

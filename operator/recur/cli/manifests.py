"""Manifests from files, folders and standard input."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from recur import api
from recur.cli.output import Failure
from recur.service.patches import Object
from recur.validation.values import nesting
from recur.yamlread import MAX_DEPTH, Unreadable, documents

MAX_FILE = 64 * 2**20
_SUFFIXES = (".yaml", ".yml", ".json")
_SPACE = re.compile(r"\s*")


@dataclass
class Document:
    """One YAML document or JSON value, with its place in a file."""

    file: str
    root: Any
    lines: range  # from 0
    repeated: list[tuple[int, str]] = field(default_factory=list)

    @property
    def place(self) -> str:
        return f"{self.file}:{self.lines.start + 1}"


@dataclass
class File:
    """The text of a file, and the documents in it."""

    text: str
    documents: list[Document]
    is_json: bool


def objects_in(value: Any) -> Iterator[Object]:
    """The objects of a document: itself, or the items of a List."""
    if isinstance(value, dict) and str(value.get("kind")).endswith("List") and "items" in value:
        value = value["items"]
    if isinstance(value, list):
        for item in value:
            yield from objects_in(item)
    elif isinstance(value, dict):
        yield value


def is_ours(found: Object, kind: str) -> bool:
    """Other projects have kinds with the same names."""
    return found.get("kind") == kind and found.get("apiVersion") == api.API_VERSION


def file_names(given: Sequence[str], recursive: bool) -> list[str]:
    names = []
    for name in given:
        if name != "-" and Path(name).is_dir():
            inside = sorted(Path(name).glob("**/*" if recursive else "*"))
            found = [str(path) for path in inside if path.suffix in _SUFFIXES and not path.is_dir()]
            if not found:
                raise Failure(f"{name}: has no .yaml, .yml or .json file; -R also reads the folders in it")
            names += found
        else:
            names.append(name)
    return list(dict.fromkeys(names))


def _text(name: str) -> str:
    try:
        with sys.stdin.buffer if name == "-" else open(name, "rb") as stream:
            data = stream.read(MAX_FILE + 1)
        if len(data) > MAX_FILE:
            raise Failure(f"{name}: is larger than {MAX_FILE // 2**20} MiB; split it")
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except OSError as error:
        raise Failure(f"{name}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Failure(f"{name}: is not UTF-8 text; save it as UTF-8") from None


def _json_documents(name: str, text: str) -> list[Document] | None:
    """A stream of JSON objects. Text that is not one may still be YAML, whose errors then tell why not."""
    found, position, line, decoder = [], 0, 0, json.JSONDecoder(parse_constant=str)
    try:
        while (start := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            line += text.count("\n", position, start)
            value, position = decoder.raw_decode(text, start)
            if not isinstance(value, dict | list) or nesting(value) > MAX_DEPTH:
                return None
            found.append(Document(name, value, range(line, line + 1)))
            line += text.count("\n", start, position)
    except ValueError, RecursionError:
        return None
    return found


def parse(name: str, text: str) -> File:
    if found := _json_documents(name, text):
        return File(text, found, is_json=True)
    try:
        return File(text, [Document(name, *read) for read in documents(text)], is_json=False)
    except Unreadable as error:
        raise Failure(f"{name}:{error.line}: {error}") from None


def read_file(name: str) -> File:
    return parse("<stdin>" if name == "-" else name, _text(name))


def read_files(given: Sequence[str], recursive: bool) -> list[File]:
    return [read_file(name) for name in file_names(given, recursive)]


def every_object(files: Sequence[File]) -> Iterator[tuple[Document, Object]]:
    for file in files:
        for document in file.documents:
            yield from ((document, found) for found in objects_in(document.root))

"""Writing manifests back, with the user's comments and layout wherever nothing changed."""

import io
import re
import sys
from collections.abc import Callable
from typing import Any

import yaml
lazy from ruamel.yaml import YAML
lazy from ruamel.yaml.error import YAMLError

from recur.cli.manifests import Document, File, parse
from recur.cli.output import Failure
from recur.yamlread import plain_value


def _needs_quotes(text: str) -> bool:
    return plain_value(text) != text or bool(re.match(r"[0-9]+[-: ]|[*@]", text))


class _Dumper(yaml.SafeDumper):
    """Writes YAML without aliases, which kubectl reads back as the same values."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.Node:
    style = "|" if "\n" in text else '"' if _needs_quotes(text) else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


def as_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize)


def _updated(node: Any, old: Any, new: Any, load: Callable[[str], Any]) -> Any:
    """A commented tree that held `old`, changed as little as possible to hold `new`."""
    if old == new:
        return node
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() - new.keys():
            node.pop(key, None)
        position = 0
        for key, value in new.items():
            if key in old and key in node:
                node[key] = _updated(node[key], old[key], value, load)
                position = max(position, list(node).index(key) + isinstance(value, str | int))
            elif old.get(key, node) != value:
                node.insert(min(position, len(node)), key, load(as_yaml(value)))
                position += 1
        return node
    if isinstance(old, list) and isinstance(new, list) and len(new) >= len(old):
        for index, value in enumerate(old):
            node[index] = _updated(node[index], value, new[index], load)
        node.extend(load(as_yaml(value)) for value in new[len(old) :])
        return node
    return load(as_yaml(new))


def _keeping_comments(source: str, old: Any, new: Any) -> str:
    editor, written = YAML(), io.StringIO()
    editor.preserve_quotes, editor.width = True, sys.maxsize
    if re.search(r"^( *)[^\s#-].*:\n\1 +- ", source, re.MULTILINE):
        editor.indent(mapping=2, sequence=4, offset=2)
    try:
        editor.dump(_updated(editor.load(source), old, new, editor.load), written)
        # A change under an anchor would spread to its aliases. The right values matter more than comments.
        if [document.root for document in parse("", written.getvalue()).documents] == [new]:
            return written.getvalue()
    except YAMLError, Failure, ValueError:
        pass
    return as_yaml(new)


def rewritten(file: File, change: Callable[[Document], list[Any]]) -> str:
    """A file as YAML, with each document replaced by what `change` makes of it: one document or more."""
    if file.is_json:
        return "---\n".join(as_yaml(root) for document in file.documents for root in change(document))
    lines, parts, done = (file.text.removesuffix("\n") + "\n").splitlines(keepends=True), [], 0
    for document in file.documents:
        roots = change(document)
        if roots == [document.root]:
            continue
        source = "".join(lines[document.lines.start : document.lines.stop])
        commented = re.search(r"(^|\s)#", source)
        texts = [
            _keeping_comments(source, document.root, root) if commented else as_yaml(root) for root in roots
        ]
        parts += [
            *lines[done : document.lines.start],
            "---\n" * source.startswith("---"),
            "---\n".join(texts),
        ]
        done = document.lines.stop
    return "".join([*parts, *lines[done:]])

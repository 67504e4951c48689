"""Applies, computes and recognizes merge patches."""

from typing import Any

Object = dict[str, Any]


def _by_name(items: object) -> bool:
    return (
        isinstance(items, list)
        and all(isinstance(item, dict) and isinstance(item.get("name"), str) for item in items)
        and len({item["name"] for item in items}) == len(items)
    )


def merged(target: Any, patch: Any) -> Any:
    """A JSON merge patch, except that lists of named items, such as containers or headers, merge by name.

    An item with `$patch: delete` removes its namesake.
    """
    if isinstance(patch, dict):
        result = dict(target) if isinstance(target, dict) else {}
        for key, value in patch.items():
            if value is None:
                result.pop(key, None)
            else:
                result[key] = merged(result.get(key), value)
        return result
    if patch and _by_name(patch) and _by_name(target or []):
        items = {item["name"]: item for item in target or []}
        for item in patch:
            items[item["name"]] = merged(items.get(item["name"]), item)
        return [item for item in items.values() if item.get("$patch") != "delete"]
    return patch


def difference(old: Object, new: Object) -> Object:
    """The JSON merge patch that turns one object into another."""
    patch: Object = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if key not in old or old[key] != value:
            nested = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = difference(old[key], value) if nested else value
    return patch


def is_applied(stored: Object, patch: Object) -> bool:
    """Whether an object has all that a patch sets, whichever version the patch was made for."""
    metadata = {key: value for key, value in patch.get("metadata", {}).items() if key != "resourceVersion"}
    return bool(merged(stored, patch | {"metadata": metadata}) == stored)

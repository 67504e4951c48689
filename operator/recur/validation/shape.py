"""Checks types, ranges and field names with msgspec, and walks what it refuses to find a clear message."""

from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from recur.api.base import Invalid, Model, shown, suggestion

_PRIVATE = (
    "url",
    "value",
    "body",
    "headers",
    "http",
    "tokenUrl",
    "form",
    "params",
    "auth",
    "basic",
)  # may hold credentials, so their values are not shown
_WORDS: dict[type, tuple[type, str]] = {
    inspect.StrType: (str, "text"),
    inspect.LiteralType: (str, "text"),
    inspect.IntType: (int, "a whole number"),
    inspect.BoolType: (bool, "true or false"),
    inspect.VarTupleType: (list, "a list"),
    inspect.DictType: (dict, "a mapping of fields"),
    inspect.StructType: (dict, "a mapping of fields"),
}
_type_info = cache(inspect.type_info)


def convert[M: Model](raw: object, model: type[M]) -> M:
    try:
        return msgspec.convert(raw, model)
    except msgspec.ValidationError, UnicodeError:
        tidied = _check(raw, _type_info(model), "spec")
    try:
        return msgspec.convert(tidied, model)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Invalid("spec", str(error)) from None


def _choices(kind: inspect.Type) -> list[inspect.Type]:
    if isinstance(kind, inspect.Metadata):
        return _choices(kind.type)
    if isinstance(kind, inspect.UnionType):
        return [choice for member in kind.types for choice in _choices(member)]
    return [] if isinstance(kind, inspect.NoneType) else [kind]


def _check(value: Any, kind: inspect.Type, field: str) -> Any:
    """The value as the API server would keep it: without null fields, and with 5.0 as 5."""
    choices = _choices(kind)
    if isinstance(choices[0], inspect.AnyType):
        return value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    given = list if isinstance(value, tuple) else type(value)
    match next((choice for choice in choices if _WORDS[type(choice)][0] is given), None):
        case None:
            raise Invalid(field, _wrong_type(value, choices, field))
        case inspect.StructType() as struct:
            return _check_fields(value, struct, field)
        case inspect.VarTupleType() as items:
            _check_length(len(value), items, "items", field)
            return [_check(item, items.item_type, f"{field}[{index}]") for index, item in enumerate(value)]
        case inspect.DictType(value_type=inspect.StrType()) as fields:
            _check_length(len(value), fields, "fields", field)
            return _check_texts(value, field)
        case inspect.StrType() as text:
            _check_length(len(value), text, "characters", field)
        case inspect.LiteralType(values=allowed) if value not in allowed:
            names = [str(name) for name in allowed]
            raise Invalid(field, f"{shown(value)} is not one of {', '.join(names)}{suggestion(value, names)}")
        case inspect.IntType(ge=int(low), le=int(high)) if not low <= value <= high:
            allowed_range = f"{low}-{high}" if low >= 0 else f"{low} to {high}"
            raise Invalid(field, f"value {shown(value)} is out of range ({allowed_range})")
    return value


def _wrong_type(value: object, choices: list[inspect.Type], field: str) -> str:
    wanted = " or ".join(_WORDS[type(choice)][1] for choice in choices)
    kinds = {dict: "a mapping", list: "a list", type(None): "empty"}
    found = kinds.get(type(value)) or ("what is there" if field.endswith(_PRIVATE) else shown(value))
    remedy = ""
    if wanted == "text" and isinstance(value, bool):
        remedy = "; put it in quotes, since YAML reads words such as no and on as true or false"
    elif wanted == "text" and isinstance(value, int | float):
        remedy = "; put it in quotes" + (
            "" if field.endswith(_PRIVATE) else ", and give a duration its unit, as in 30s"
        )
    elif isinstance(value, str) and isinstance(choices[0], inspect.IntType | inspect.BoolType):
        remedy = "; write it without quotes or a unit"
        if value.isalpha() and isinstance(number := choices[0], inspect.IntType):
            remedy = f"; write a number from {number.ge} to {number.le}"
    return f"must be {wanted}, not {found}{remedy}"


def _check_length(
    size: int, kind: inspect.StrType | inspect.VarTupleType | inspect.DictType, unit: str, field: str
) -> None:
    if kind.max_length is not None and size > kind.max_length:
        raise Invalid(field, f"has {size} {unit}; the limit is {kind.max_length}")
    if kind.min_length is not None and size < kind.min_length:
        raise Invalid(field, f"has {size} {unit}; it needs at least {kind.min_length}")


def _check_fields(value: dict[Any, Any], struct: inspect.StructType, field: str) -> dict[str, Any]:
    known = {member.encode_name: member for member in struct.fields}
    for name in value:
        if name not in known:
            hint = suggestion(str(name), known) or f"; the fields here are {', '.join(known)}"
            raise Invalid(f"{field}.{shown(str(name))[1:-1]}", f"is not a known field{hint}")
    for name, member in known.items():
        if member.required and value.get(name) is None:
            raise Invalid(f"{field}.{name}", "is required")
    present = ((name, item) for name, item in value.items() if item is not None)
    return {name: _check(item, known[name].type, f"{field}.{name}") for name, item in present}


def _check_texts(value: dict[Any, Any], field: str) -> dict[str, str]:
    for name, item in value.items():
        if not isinstance(item, str | None):
            raise Invalid(field, f"the value of {shown(name)} must be text; put it in quotes")
    return {name: item for name, item in value.items() if item is not None}

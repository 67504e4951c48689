"""The models as schemas: structural OpenAPI for the API server, and JSON Schema for editors."""

from typing import Any

import msgspec
from msgspec import inspect

from recur.api.rules import BY_FORMAT, BY_PLACE, Rule

Schema = dict[str, Any]
_RULES = "x-kubernetes-validations"
_OPEN = "x-kubernetes-preserve-unknown-fields"
_EITHER = "x-kubernetes-int-or-string"


def _given(**keywords: object) -> Schema:
    return {name: value for name, value in keywords.items() if value is not None}


def _with_rules(schema: Schema, rules: list[Rule] | None) -> Schema:
    return schema | {_RULES: schema.get(_RULES, []) + rules} if rules else schema


def _field(owner: str, field: inspect.Field) -> Schema:
    schema = _with_rules(_schema(field.type), BY_PLACE.get(f"{owner}.{field.encode_name}"))
    # A default goes in the description only: a stored one would show as drift, and could never change.
    if isinstance(field.default, str | int) and not owner.endswith("Status"):
        default = msgspec.json.encode(field.default).decode().strip('"')
        schema["description"] += f" Default: {default}."
    return schema


def _schema(kind: inspect.Type) -> Schema:
    match kind:
        case inspect.Metadata():
            schema = _schema(kind.type) | (kind.extra_json_schema or {})
            return _with_rules(schema, BY_FORMAT.get((kind.extra or {}).get("format", "")))
        case inspect.UnionType():
            members = [member for member in kind.types if not isinstance(member, inspect.NoneType)]
            return _schema(members[0]) if len(members) == 1 else {_EITHER: True, "maxLength": 64}
        case inspect.StructType():
            name = kind.cls.__name__
            schema = _given(
                type="object",
                required=[field.encode_name for field in kind.fields if field.required] or None,
                properties={field.encode_name: _field(name, field) for field in kind.fields},
            )
            return _with_rules(schema, BY_PLACE.get(name))
        case inspect.VarTupleType():
            items = _schema(kind.item_type)
            return _given(type="array", items=items, minItems=kind.min_length, maxItems=kind.max_length)
        case inspect.StrType():
            return _given(type="string", minLength=kind.min_length, maxLength=kind.max_length)
        case inspect.LiteralType():
            return {"type": "string", "enum": list(kind.values)}
        case inspect.IntType():
            return _given(type="integer", format="int64", minimum=kind.ge, maximum=kind.le)
        case inspect.BoolType():
            return {"type": "boolean"}
        case inspect.DictType(value_type=inspect.StrType()):
            return _given(
                type="object", additionalProperties={"type": "string"}, maxProperties=kind.max_length
            )
        case inspect.DictType():
            return {"type": "object", _OPEN: True}
        case inspect.AnyType():
            return {_OPEN: True}
    raise TypeError(f"no schema for {kind}")


def openapi(model: type) -> Schema:
    return _schema(inspect.type_info(model))


def for_editors(schema: Schema) -> Schema:
    """The same schema without Kubernetes' extensions, and closed to unknown fields."""
    plain = {key: value for key, value in schema.items() if key not in (_RULES, _OPEN, _EITHER, "format")}
    if _EITHER in schema:
        plain["type"] = ["integer", "string"]
    if "items" in schema:
        plain["items"] = for_editors(schema["items"])
    if "properties" in schema:
        plain["properties"] = {name: for_editors(member) for name, member in schema["properties"].items()}
        plain["additionalProperties"] = False
    return plain

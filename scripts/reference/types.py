"""The type and the default of a field, in the words of JSON and TOML."""

import json

import msgspec
from msgspec import inspect

_PLAIN = {
    inspect.StrType: "string",
    inspect.BoolType: "boolean",
    inspect.IntType: "integer",
    inspect.FloatType: "number",
    inspect.AnyType: "anything",
    inspect.NoneType: "null",
}


def fields_of(struct: type[msgspec.Struct]) -> tuple[inspect.Field, ...]:
    info = inspect.type_info(struct)
    assert isinstance(info, inspect.StructType)
    return info.fields


def type_text(info: inspect.Type, is_json: bool) -> str:
    match info:
        case inspect.UnionType(types=types):
            # TOML has no null: the key is left out.
            kept = (each for each in types if is_json or not isinstance(each, inspect.NoneType))
            return " or ".join(type_text(each, is_json) for each in kept)
        case inspect.LiteralType(values=values):
            return ", ".join(f"`{value}`" for value in values)
        case inspect.ListType(item_type=item):
            return f"list of {type_text(item, is_json)}"
        case inspect.TupleType(item_types=items):
            return f"[{', '.join(type_text(item, is_json) for item in items)}]"
        case inspect.DictType(value_type=value):
            return f"{'object' if is_json else 'table'} of {type_text(value, is_json)}"
        case inspect.StructType(cls=cls):
            return cls.__name__ if is_json else "table"
        case inspect.IntType() | inspect.FloatType() if None not in (info.ge, info.le):
            return f"{_PLAIN[type(info)]}, {info.ge} to {info.le:,}"
    if isinstance(info, inspect.EnumType):
        return ", ".join(f"`{each.value}`" for each in info.cls)
    return _PLAIN[type(info)]


def default_text(field: inspect.Field) -> str:
    if field.required:
        return "required"
    factory = field.default_factory
    value = field.default if factory is msgspec.NODEFAULT else factory()
    is_empty = value in (None, "", [], {}) or isinstance(value, msgspec.Struct)
    return "" if is_empty else f"`{json.dumps(value)}`"

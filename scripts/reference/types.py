"""The type and the default of a field, in the words of TOML."""

import json

import msgspec
from msgspec import inspect

_PLAIN = {
    inspect.StrType: "string",
    inspect.BoolType: "boolean",
    inspect.IntType: "integer",
    inspect.FloatType: "number",
    inspect.AnyType: "anything",
}


def fields_of(struct: type[msgspec.Struct]) -> tuple[inspect.Field, ...]:
    info = inspect.type_info(struct)
    assert isinstance(info, inspect.StructType)
    return info.fields


def type_text(info: inspect.Type) -> str:
    match info:
        case inspect.UnionType(types=types):
            # TOML has no null: the key is left out.
            kept = (each for each in types if not isinstance(each, inspect.NoneType))
            text = " or ".join(type_text(each) for each in kept)
            return text.replace("string or list of string", "strings")
        case inspect.LiteralType(values=values):
            return ", ".join(f"`{value}`" for value in values)
        case inspect.ListType(item_type=inspect.StructType() | inspect.DictType()):
            return "tables"
        case inspect.ListType(item_type=item):
            return f"list of {type_text(item)}"
        case inspect.DictType(value_type=value):
            return f"table of {type_text(value)}"
        case inspect.StructType():
            return "table"
        case inspect.IntType() | inspect.FloatType() if None not in (info.ge, info.le):
            return f"{_PLAIN[type(info)]}, {info.ge} to {info.le:,}"
    return _PLAIN[type(info)]


def default_text(field: inspect.Field) -> str:
    if field.required:
        return "required"
    factory = field.default_factory
    value = field.default if factory is msgspec.NODEFAULT else factory()
    is_empty = value in (None, "", [], {}) or isinstance(value, msgspec.Struct)
    return "" if is_empty else f"`{json.dumps(value)}`"

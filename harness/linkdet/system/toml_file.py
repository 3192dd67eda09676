"""Reading a TOML file into a schema, with messages that name the file and the key."""

import difflib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import tomli
from msgspec import inspect

from linkdet.system.errors import LinkdetError

SIZE_LIMIT = 16 << 20

T = TypeVar("T", bound=msgspec.Struct)


def read_toml(path: Path, schema: type[T]) -> tuple[T, list[str]]:
    """Return the file's content, and a message for each key that the schema lacks."""
    if not path.is_file():
        raise LinkdetError(f"{path}: no such file")
    if path.stat().st_size > SIZE_LIMIT:
        raise LinkdetError(f"{path} is larger than {SIZE_LIMIT >> 20} MiB")
    try:
        table = tomli.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise LinkdetError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:  # tomli lets int()'s own error through.
        raise LinkdetError(f"{path} is not valid TOML: {error}") from None
    unknown = [f"{path}: {text}" for text in _unknown_keys(table, _type_info(schema), "")]
    try:
        return msgspec.convert(table, schema), unknown
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        place = f"key `{key}: " if key else ""
        raise LinkdetError("\n".join([f"{path}: {place}{problem}", *unknown])) from None


def did_you_mean(word: str, known: list[str]) -> str:
    return f"did you mean `{difflib.get_close_matches(word, known, n=1, cutoff=0)[0]}`?"


_type_info = functools.cache(inspect.type_info)


def _unknown_keys(value: Any, expected: inspect.Type, prefix: str) -> Iterator[str]:
    if isinstance(expected, inspect.UnionType):
        for option in expected.types:
            yield from _unknown_keys(value, option, prefix)
    elif isinstance(expected, inspect.ListType) and isinstance(value, list):
        for item in value:
            yield from _unknown_keys(item, expected.item_type, prefix)
    elif isinstance(expected, inspect.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field.type for field in expected.fields}
        for key, item in value.items():
            if key in fields:
                yield from _unknown_keys(item, fields[key], f"{prefix}{key}.")
            else:
                known = [prefix + name for name in fields]
                yield f"unknown key `{prefix}{key}`; {did_you_mean(prefix + key, known)}"

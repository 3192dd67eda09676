"""The kinds of generated table. Each takes its subject, and the meanings that the page has now.

Options, inputs and generators are described where they are defined. Keys, fields and Python names
are described in the page itself, where a meaning can link to other pages, and keep that column.
A key or a field that no page lists is described in its schema.
"""

import argparse
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

import yaml
from msgspec.inspect import Field

from linkdet.cases.generators import KINDS
from linkdet.cases.generators.base import Generator
from linkdet.cli import build_parser

from .types import default_text, fields_of, type_text

UNDESCRIBED = "UNDESCRIBED"
_ACTION = Path(__file__).resolve().parents[2] / "action.yml"

Meanings = dict[str, str]
# The header, then the rows.
Table = list[list[str]]


def parser_of(command: str) -> argparse.ArgumentParser:
    actions = build_parser(command)._actions
    (commands,) = (each for each in actions if isinstance(each, argparse._SubParsersAction))
    parser: argparse.ArgumentParser = commands.choices[command]
    return parser


def _sentence(text: str) -> str:
    return text if text.startswith("compute-") else text[:1].upper() + text[1:]


def _option_rows(command: str) -> Table:
    rows = []
    for action in parser_of(command)._actions:
        if action.dest == "help":
            continue
        value = "|".join(action.choices) if action.choices else str(action.metavar or "")
        spelling = " ".join([*action.option_strings, value]).strip()
        spelling += "..." * (action.nargs in ("*", "+"))
        meaning = _sentence((action.help or UNDESCRIBED) % vars(action))
        meaning = re.sub(r"(?<![\w`])--[a-z-]+", r"`\g<0>`", meaning)
        is_required = action.required and bool(action.option_strings)
        rows.append([f"`{spelling}`", meaning + " (required)" * is_required])
    return rows


def _options(subject: str, _meanings: Meanings) -> Table:
    """With "init:run", the options that `run` has too share one row."""
    command, _, other = subject.partition(":")
    rows, theirs = _option_rows(command), _option_rows(other) if other else []
    shared = ", ".join(re.sub(r"(?<!`--) [A-Z+].*", "`", row[0]) for row in rows if row in theirs)
    own = [row for row in rows if row not in theirs]
    return [["Argument", "Meaning"], *own, *[[shared, f"As for `{other}`"]] * bool(shared)]


def _action(part: str, _meanings: Meanings) -> Table:
    entries = yaml.safe_load(_ACTION.read_text("utf-8"))[part].items()
    if part == "outputs":
        return [["Output", "Meaning"], *([f"`{n}`", each["description"]] for n, each in entries)]
    rows = [
        [
            f"`{name}`" + _in_brackets(each.get("default") and f"`{each['default']}`"),
            each["description"],
        ]
        for name, each in entries
    ]
    return [["Input (default)", "Meaning"], *rows]


def _in_brackets(default: str | None) -> str:
    return f" ({default})" if default else ""


def _keys(struct: str, meanings: Meanings) -> Table:
    rows = [["Key", "Type (default)", "Meaning"]]
    for field in _listed_fields(struct, meanings):
        kind = type_text(field.type) + _in_brackets(default_text(field))
        rows.append([f"`{field.name}`", kind, meanings[field.name]])
    return rows


def _fields(struct: str, meanings: Meanings) -> Table:
    rows = [[f"`{field.name}`", meanings[field.name]] for field in _listed_fields(struct, meanings)]
    return [["Field", "Meaning"], *rows]


def _listed_fields(struct: str, meanings: Meanings) -> list[Field]:
    """The page chooses among them. The schema has all."""
    return [field for field in fields_of(resolve_name(struct)) if field.name in meanings]


def _python(_subject: str, meanings: Meanings) -> Table:
    """The page says which names are public; the code gives their parameters."""
    rows = [["Name", "Meaning"]]
    for name, meaning in meanings.items():
        value, parameters = resolve_name(name), ""
        if inspect.isfunction(value):
            plain = inspect.signature(value).parameters.values()
            parameters = str(inspect.Signature([p.replace(annotation=p.empty) for p in plain]))
        rows.append([f"`{name}{parameters}`", meaning])
    return rows


def _generators(_subject: str, _meanings: Meanings) -> Table:
    rows = [["`kind`", "Writes"]]
    for kind, generator in sorted(KINDS.items()):
        purpose = " ".join((generator.__doc__ or UNDESCRIBED).split()).partition(". ")[0]
        formats = f" ({generator.formats[0]})" if not generator.formats[1:] else ""
        rows.append([f"`{kind}`{formats}", purpose.removesuffix(".")])
    return rows


def _generator_keys(_subject: str, _meanings: Meanings) -> Table:
    rows = [["`kind`: key (default)", "Meaning"]]
    for kind, generator in sorted(KINDS.items()):
        comments = field_comments(generator)
        rows += [
            [
                f"`{kind}`: `{field.name}`{_in_brackets(default_text(field))}",
                comments.get(field.name, UNDESCRIBED),
            ]
            for field in fields_of(generator)
            if field.name in comments or field.name not in Generator.__struct_fields__
        ]
    return rows


def field_comments(struct: type) -> Meanings:
    found = re.findall(r"((?:^    # .*\n)+)    (\w+):", inspect.getsource(struct), re.MULTILINE)
    return {name: " ".join(lines.replace("    # ", "").split()) for lines, name in found}


TABLES: dict[str, Callable[[str, Meanings], Table]] = {
    "options": _options,
    "action": _action,
    "keys": _keys,
    "fields": _fields,
    "python": _python,
    "generators": _generators,
    "generator_keys": _generator_keys,
}

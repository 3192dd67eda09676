"""The kinds of generated table. Each takes its subject, and the meanings that the page has now.

Options, inputs and generators are described where they are defined. Keys, fields and Python names
are described in the page itself, where a meaning can link to other pages, and keep that column.
"""

import argparse
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

import yaml

from linkdet.cases.generators import KINDS
from linkdet.cases.generators.base import Generator
from linkdet.cli import COMMANDS, build_parser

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


def _commands(_subject: str, _meanings: Meanings) -> Table:
    rows = [[f"[`{name}`](#linkdet-{name})", _sentence(COMMANDS[name][1])] for name in COMMANDS]
    return [["Command", "Purpose"], *rows]


def _options(command: str, _meanings: Meanings) -> Table:
    rows = [["Argument", "Meaning"]]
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


def _action(part: str, _meanings: Meanings) -> Table:
    entries = yaml.safe_load(_ACTION.read_text("utf-8"))[part].items()
    if part == "outputs":
        return [["Output", "Meaning"], *([f"`{n}`", each["description"]] for n, each in entries)]
    rows = [
        [f"`{name}`", f"`{each['default']}`" if "default" in each else "", each["description"]]
        for name, each in entries
    ]
    return [["Input", "Default", "Meaning"], *rows]


def _keys(struct: str, meanings: Meanings) -> Table:
    rows = [
        [f"`{field.name}`", type_text(field.type, is_json=False), default_text(field)]
        for field in fields_of(resolve_name(struct))
    ]
    return [["Key", "Type", "Default", "Meaning"], *_described(rows, meanings)]


def _fields(struct: str, meanings: Meanings) -> Table:
    rows = [
        [f"`{field.name}`", type_text(field.type, is_json=True)]
        for field in fields_of(resolve_name(struct))
    ]
    return [["Field", "Type", "Meaning"], *_described(rows, meanings)]


def _described(rows: Table, meanings: Meanings) -> Table:
    return [[*row, meanings.get(row[0].strip("`"), UNDESCRIBED)] for row in rows]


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
    rows = [["`kind`", "Formats", "Writes", "`objects`", "`count`"]]
    for kind, generator in sorted(KINDS.items()):
        sizes = {field.name: default_text(field) for field in fields_of(generator)}
        purpose = " ".join((generator.__doc__ or UNDESCRIBED).split())
        formats = ", ".join(generator.formats)
        if generator.machines:
            formats += f" ({', '.join(generator.machines)})"
        rows.append([f"`{kind}`", formats, purpose, sizes["objects"], sizes["count"]])
    return rows


def _generator_keys(_subject: str, _meanings: Meanings) -> Table:
    rows = [["`kind`", "Key", "Type", "Default", "Meaning"]]
    for kind, generator in sorted(KINDS.items()):
        comments = field_comments(generator)
        rows += [
            [
                *(f"`{kind}`", f"`{field.name}`", type_text(field.type, is_json=False)),
                *(default_text(field), comments.get(field.name, UNDESCRIBED)),
            ]
            for field in fields_of(generator)
            if field.name in comments or field.name not in Generator.__struct_fields__
        ]
    return rows


def field_comments(struct: type) -> Meanings:
    found = re.findall(r"((?:^    # .*\n)+)    (\w+):", inspect.getsource(struct), re.MULTILINE)
    return {name: " ".join(lines.replace("    # ", "").split()) for lines, name in found}


TABLES: dict[str, Callable[[str, Meanings], Table]] = {
    "commands": _commands,
    "options": _options,
    "action": _action,
    "keys": _keys,
    "fields": _fields,
    "python": _python,
    "generators": _generators,
    "generator_keys": _generator_keys,
}

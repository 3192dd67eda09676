"""The text that `init` adds to linkdet.toml."""

import os
import re
from pathlib import Path
from typing import Any

import msgspec
import tomli
import tomli_w

from linkdet.cases.spec import listed
from linkdet.config import DEFAULT_PATH, Allowance, Config, Expectation, load_config
from linkdet.system.errors import LinkdetError
from linkdet.system.folders import free_path
from linkdet.system.owned import NotOurs, fingerprint, write_file
from linkdet.system.version import SUITE

_HEADINGS = {
    "allow": "# Known findings. Each is a notice; delete its entry when it is fixed.\n",
    "expect": "# What cannot be tested today. Any other skip, or lost ability, is a failure.\n",
}
_SUITE_HEADING = "# What linkdet adds later gives only notices, until `linkdet init --update`.\n"
# For each list of tables, the key that tells its entries apart.
_NAMED_BY = {"linker": "kind", "condition": "name"}
_WIDTH = 100
_FIELD_ORDER = (
    "case",
    "output",
    "key",
    "trigger",
    "rate",
    "status",
    "reason",
    "left_out",
    "refused",
    "cases",
)


def with_entries(text: str, allow: list[Allowance], expect: list[Expectation]) -> str:
    """Append the entries to `text`, whose comments and order stay."""
    parts = [text.rstrip() + "\n"] if text.strip() else []
    for table, entries in (("allow", allow), ("expect", expect)):
        for number, entry in enumerate(entries):
            fields = msgspec.structs.asdict(entry)
            given = (name for name in _FIELD_ORDER if _is_given(name, fields))
            heading = "" if number or _HEADINGS[table] in text else _HEADINGS[table]
            lines = (_assignment(name, fields[name]) for name in given)
            parts.append(f"{heading}[[{table}]]\n{''.join(lines)}")
    return "\n".join(parts)


def _is_given(name: str, fields: dict[str, Any]) -> bool:
    return name in fields and (bool(fields[name]) or name == "cases")


def with_suite(text: str) -> str:
    """Adopt today's suite. A key of the file itself must stand before its tables."""
    line = f"suite = {SUITE}"
    if "suite" in tomli.loads(text):
        return re.sub(r"""^[ \t]*["']?suite["']?\s*=\s*\w+""", line, text, count=1, flags=re.M)
    comments = re.match(r"(#.*\n)*", text)
    at = comments.end() if comments else 0
    return f"{text[:at]}{_SUITE_HEADING}{line}\n{text[at:]}"


def _assignment(name: str, value: object) -> str:
    """`name = value` in TOML. A short list goes on one line, which tomli_w never does."""
    text = tomli_w.dumps({name: value})
    joined = text.replace("[\n    ", "[").replace(",\n    ", ", ").replace(",\n]", "]")
    return joined if len(joined) <= _WIDTH else text


def starting_point(source: Path | None, update: bool, force: bool) -> tuple[str, Config]:
    """The text that the new linkdet.toml starts with, and its meaning."""
    if os.path.lexists(DEFAULT_PATH) and not (update or force or _has_only_settings(source)):
        raise LinkdetError(
            f"{DEFAULT_PATH} exists already; pass --update to add to it, or --force to replace"
            " its [[allow]] and [[expect]] entries"
        )
    if update and source and source.resolve() != DEFAULT_PATH.resolve():
        raise LinkdetError(f"--update adds to {DEFAULT_PATH}; leave out --config")
    config, path = load_config(source), source or DEFAULT_PATH
    text = _text_of(path)
    has_two_files = DEFAULT_PATH.exists() and path.resolve() != DEFAULT_PATH.resolve()
    if force and (config.allow or config.expect or has_two_files):
        # This reports what is wrong with linkdet.toml, before its text is used.
        load_config(None)
        settings = _merged(tomli.loads(_text_of(DEFAULT_PATH)), tomli.loads(text))
        return tomli_w.dumps(settings), msgspec.convert(settings, Config)
    try:
        tomli.loads(f"{text}\n[[allow]]\n[[expect]]\n")
    except tomli.TOMLDecodeError:
        raise LinkdetError(
            f"{path}: nothing can be added to `allow = [...]` or `expect = [...]`;"
            " write its entries as [[allow]] or [[expect]] tables"
        ) from None
    return text, config


def _has_only_settings(source: Path | None) -> bool:
    """Whether `init` would only append to a file that it has not written, such as a profile."""
    if source and source.resolve() != DEFAULT_PATH.resolve():
        return False
    config = load_config(None)
    return config.suite is None and not (config.allow or config.expect)


def _text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig") if path.exists() else ""


def _merged(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """The settings of both. Lists are joined, and `new` wins where the two name one thing."""
    settings = {name: value for name, value in (old | new).items() if name not in _HEADINGS}
    for name in settings.keys() & old.keys() & new.keys():
        if name == "vary" or isinstance(new[name], list):
            key = _NAMED_BY.get(name)
            items: list[Any] = [*listed(old[name]), *listed(new[name])]
            joined = list({repr(item[key] if key else item): item for item in items}.values())
            settings[name] = new[name] if old[name] == new[name] else joined
    return settings


def save(
    allow: list[Allowance],
    expect: list[Expectation],
    source: Path | None,
    update: bool,
    force: bool,
    out: Path,
) -> None:
    """Add to linkdet.toml as it is now: it may have been edited since the rounds began."""
    target = DEFAULT_PATH.resolve()
    seen = fingerprint(target)
    try:
        text = with_entries(with_suite(starting_point(source, update, force)[0]), allow, expect)
        write_file(target, text.encode(errors="replace"), lambda path: fingerprint(path) == seen)
    except LinkdetError as error:
        spare = free_path(out, "linkdet-entries.toml")
        write_file(spare, with_entries("", allow, expect).encode(errors="replace"))
        why = f"{DEFAULT_PATH} changed while init ran" if isinstance(error, NotOurs) else error
        raise LinkdetError(f"{why}. It was left as it is; the new entries are in {spare}") from None

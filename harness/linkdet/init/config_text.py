"""The text that `init` adds to linkdet.toml."""

import os
from pathlib import Path

import msgspec
import tomli
import tomli_w

from linkdet.config import DEFAULT_PATH, Allowance, Config, Expectation, load_config
from linkdet.system.errors import LinkdetError

_HEADINGS = {
    "allow": "# Known findings. Each is a notice; delete its entry when it is fixed.\n",
    "expect": "# What cannot be tested today. Any other skip, or lost option, is a failure.\n",
}
_WIDTH = 100
_FIELD_ORDER = ("case", "output", "key", "trigger", "status", "reason", "left_out", "cases")


def with_entries(text: str, allow: list[Allowance], expect: list[Expectation]) -> str:
    """Append to `text`, so that its comments and its order stay."""
    parts = [text.rstrip() + "\n"] if text.strip() else []
    for table, entries in (("allow", allow), ("expect", expect)):
        for number, entry in enumerate(entries):
            fields = msgspec.structs.asdict(entry)
            given = {name: fields[name] for name in _FIELD_ORDER if fields.get(name) is not None}
            heading = "" if number or _HEADINGS[table] in text else _HEADINGS[table]
            if given.get("left_out") == []:
                del given["left_out"]
            lines = (_assignment(name, value) for name, value in given.items())
            parts.append(f"{heading}[[{table}]]\n{''.join(lines)}")
    return "\n".join(parts)


def _assignment(name: str, value: object) -> str:
    """A short list goes on one line."""
    text = tomli_w.dumps({name: value})
    joined = text.replace("[\n    ", "[").replace(",\n    ", ", ").replace(",\n]", "]")
    return joined if len(joined) <= _WIDTH else text


def starting_point(source: Path | None, update: bool, force: bool) -> tuple[str, Config]:
    """The text that the new linkdet.toml starts with, and its meaning."""
    if os.path.lexists(DEFAULT_PATH) and not (update or force):
        raise LinkdetError(
            f"{DEFAULT_PATH} exists already; pass --update to add to it, or --force to replace"
            " its [[allow]] and [[expect]] entries"
        )
    if update and source and source.resolve() != DEFAULT_PATH.resolve():
        raise LinkdetError(f"--update adds to {DEFAULT_PATH}; leave out --config")
    config, path = load_config(source), source or DEFAULT_PATH
    text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
    if force and (config.allow or config.expect):
        settings = {
            name: value for name, value in tomli.loads(text).items() if name not in _HEADINGS
        }
        return tomli_w.dumps(settings), msgspec.structs.replace(config, allow=[], expect=[])
    try:
        tomli.loads(f"{text}\n[[allow]]\n[[expect]]\n")
    except tomli.TOMLDecodeError:
        raise LinkdetError(
            f"{path}: nothing can be added to `allow = [...]` or `expect = [...]`;"
            " write its entries as [[allow]] or [[expect]] tables"
        ) from None
    return text, config

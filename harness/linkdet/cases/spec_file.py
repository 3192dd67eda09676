"""Reading and writing `test.toml`."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from linkdet.capture.freeze import Frozen, sharer_folder
from linkdet.cases.spec import OtherLink, Spec, listed
from linkdet.command import response
from linkdet.linkers.machines import EMULATIONS, canonical
from linkdet.system.errors import LinkdetError
from linkdet.system.toml_file import did_you_mean, read_toml

SPEC_NAME = "test.toml"
# Well below what the kernel allows for arguments and environment together.
MAX_LINE = 100_000
_RESPONSE_FILE = "link.rsp"
# TOML holds only Unicode, and `run` would replace the placeholders.
_NOT_FOR_TOML = re.compile("[\ud800-\udfff]|{case}|{emulation}")


def read_spec(folder: Path) -> tuple[Spec, list[str]]:
    """Return the folder's test.toml, and any warnings."""
    path = folder / SPEC_NAME
    spec, warnings = read_toml(path, Spec)
    try:
        _validate(spec)
    except LinkdetError as error:
        raise LinkdetError("\n".join([f"{path}: {error}", *warnings])) from None
    return spec, warnings + [f"{path}: {doubt}" for doubt in _doubts(spec)]


def write_spec(folder: Path, spec: Spec) -> None:
    """Keys that have their default are left out."""
    keys = msgspec.to_builtins(spec)
    if spec.expect == Spec().expect:
        keys.pop("expect", None)
    (folder / SPEC_NAME).write_text(tomli_w.dumps(keys), encoding="utf-8")


def write_frozen(folder: Path, frozen: Frozen, **keys: Any) -> None:
    """Make a case of the link that was frozen into `folder`. `keys` are further keys of Spec."""
    texts = (
        text for each in (frozen, *frozen.cache_sharers) for text in (each.cwd, *each.env.values())
    )
    if any(map(_NOT_FOR_TOML.search, texts)):
        raise LinkdetError("its directory or environment is not UTF-8, or holds a placeholder")
    own: dict[str, Any] = {
        "format": frozen.format,
        "machine": frozen.machine,
        "cwd": frozen.cwd,
        "link": link_line(frozen, folder),
        "env": frozen.env,
        "executables": list(frozen.executables),
        "shares_cache_with": [
            OtherLink(
                link=link_line(other, folder / sharer_folder(number)),
                cwd=f"{sharer_folder(number)}/{other.cwd}",
                env=other.env,
            )
            for number, other in enumerate(frozen.cache_sharers)
        ],
    }
    write_spec(folder, Spec(**own | keys))


def link_line(frozen: Frozen, draft: Path) -> str:
    """Arguments that test.toml cannot hold go to a response file in the case's folder, `draft`."""
    line = shlex.join(frozen.args)
    if len(line) <= MAX_LINE and not _NOT_FOR_TOML.search(line):
        return line
    text = response.join(frozen.args, windows=frozen.format == "coff")
    (draft / _RESPONSE_FILE).write_bytes(os.fsencode(text))
    return "@" + os.path.relpath(_RESPONSE_FILE, frozen.cwd)


def _doubts(spec: Spec) -> Iterator[str]:
    if not (spec.run or spec.opencl) and (spec.expect.stdout is not None or spec.expect.exit):
        yield "`expect.stdout` and `expect.exit` are not checked without `run`"
    machines = ["any", "wasm32", *(machine for _, machine in EMULATIONS)]
    if spec.machine and canonical(spec.machine) not in machines:
        yield f"key `machine`: `{spec.machine}` is unknown; {did_you_mean(spec.machine, machines)}"


def _validate(spec: Spec) -> None:
    if not (spec.link or spec.skip is not None or spec.error or spec.opencl):
        raise LinkdetError("key `link` is missing; it holds the arguments of each link")
    quoted = {"link": listed(spec.link), "driver": [spec.driver or "cc"]}
    quoted["shares_cache_with"] = [other.link for other in spec.shares_cache_with]
    for key, lines in {**quoted, "expect.readelf_args": [spec.expect.readelf_args]}.items():
        for line in lines:
            try:
                words = shlex.split(line)
            except ValueError as error:
                raise LinkdetError(f"key `{key}`: {error}") from None
            if not words and key in quoted:
                raise LinkdetError(f"key `{key}` has an empty line")
    folders = map(Path, (spec.cwd, *(other.cwd for other in spec.shares_cache_with)))
    if any(folder.is_absolute() or ".." in folder.parts for folder in folders):
        raise LinkdetError("key `cwd` must be a folder inside the case")
    if any(Path(name).is_absolute() or ".." in Path(name).parts for name in spec.executables):
        raise LinkdetError("key `executables` must name files inside the case")
    for triple in listed(spec.targets):
        if not re.fullmatch(r"[\w.]+(-[\w.]+)+", triple):
            raise LinkdetError(f"key `targets`: {triple!r} is no triple like aarch64-linux-gnu")
    if spec.generate:
        from linkdet.cases import generators

        for table in spec.generate:
            generators.validate(table)

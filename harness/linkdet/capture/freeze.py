"""Making one link self-contained: all that it reads and writes moves into one folder."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from linkdet.capture import response
from linkdet.capture.arguments import Argument, detect_format, parse, words_of
from linkdet.capture.inputs import Inputs
from linkdet.capture.inputs_coff import CoffInputs
from linkdet.capture.inputs_gnu import GnuInputs, MingwInputs, WasmInputs
from linkdet.capture.inputs_macho import MachoInputs
from linkdet.capture.mirror import Mirror
from linkdet.capture.options import Role
from linkdet.capture.source import Source
from linkdet.capture.store import Store

ROOT = "root"

_FAMILIES: dict[str, type[Inputs]] = {
    "elf": GnuInputs,
    "mingw": MingwInputs,
    "wasm": WasmInputs,
    "coff": CoffInputs,
    "macho": MachoInputs,
}
# The variables that change what a linker writes. Search paths become options instead.
_VARIABLES = (
    *("LD_RUN_PATH", "LDEMULATION", "GNUTARGET", "LLD_VERSION", "SOURCE_DATE_EPOCH"),
    *("ZERO_AR_DATE", "MACOSX_DEPLOYMENT_TARGET"),
)
_CHANGE_DIRECTORY = ("C", "directory")


@dataclass(frozen=True)
class Frozen:
    args: list[str]
    # Relative to the folder.
    cwd: str
    env: dict[str, str]
    format: str
    # Inputs that the command line names and that were not found.
    missing: list[str]


def freeze(
    args: list[str],
    cwd: str,
    env: dict[str, str],
    folder: Path,
    *,
    linker: Sequence[str],
    format: str | None = None,
    store: Store | None = None,
    root: Path = Path("/"),
) -> Frozen:
    """Copy a link's inputs to `folder`/root, and return the link that uses only the copies.

    `linker` is asked for its built-in search directories, if a library is found nowhere else.
    Links frozen through one `store` share equal files. Paths are looked up under `root`.
    """
    source = Source(cwd, root)
    format, arguments = read_command(args, source, env, linker, format)
    for argument in arguments:
        if argument.role is Role.DIRECTORY and argument.name in _CHANGE_DIRECTORY:
            source.cwd = source.route(argument.value).end
    mirror = Mirror(source)
    inputs = _FAMILIES[format](mirror, list(filter(_is_kept, arguments)), env, linker)
    moved = [argument.with_value(inputs.relocate(argument)) for argument in inputs.arguments]
    words = words_of(moved) + inputs.extra_words()
    kept = {name: env[name] for name in _VARIABLES if name in env}
    if inputs.has_gcc_lto:
        kept |= _gcc_lto_variables(env, mirror)
    mirror.write(folder / ROOT, store or Store())
    return Frozen(words, (ROOT + source.cwd).rstrip("/"), kept, format, inputs.missing)


def read_command(
    args: Sequence[str],
    source: Source,
    env: Mapping[str, str],
    linker: Sequence[str],
    format: str | None = None,
) -> tuple[str, list[Argument]]:
    """Return a link's format and all of its arguments, wherever they were stored."""
    words = response.expand(args, source, format or detect_format(args, linker))
    format = format or detect_format(words, linker)
    if format == "coff":
        before, after = (response.split(env.get(name, ""), True) for name in ("LINK", "_LINK_"))
        words = [*before, *words, *after]
    return format, parse(words, format)


def _is_kept(argument: Argument) -> bool:
    if argument.role is Role.DIRECTORY:
        return argument.name not in _CHANGE_DIRECTORY
    return argument.role is not Role.RUN_ONLY and argument.name != "rsp-quoting"


def _gcc_lto_variables(env: Mapping[str, str], mirror: Mirror) -> dict[str, str]:
    """GCC's plugin runs the compiler with these options, and writes beside the output."""
    words = shlex.split(env.get("COLLECT_GCC_OPTIONS", ""))
    for at, word in enumerate(words[:-1]):
        if word in ("-o", "-dumpdir"):
            prefix = words[at + 1]
            words[at + 1] = mirror.add_output(prefix + "x")[:-1]
    # The plugin reads no other style of quoting.
    quoted = " ".join("'" + word.replace("'", "'\\''") + "'" for word in words)
    return {"COLLECT_GCC": env.get("COLLECT_GCC", "gcc"), "COLLECT_GCC_OPTIONS": quoted}


def why_impossible(env: Mapping[str, str], kind: str) -> str | None:
    """Return why a linker of `kind` cannot do the frozen link that has `env`, if that is known.

    lld does not reject GCC's bytecode: it links as if those objects were empty.
    """
    if "COLLECT_GCC" in env and kind == "lld":
        return "its objects hold GCC's LTO bytecode, and lld cannot load GCC's plugin"
    return None

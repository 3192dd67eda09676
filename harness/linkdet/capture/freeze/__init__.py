"""Making one link self-contained: all that it reads and writes moves into one folder."""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from linkdet.capture.freeze import gcc_lto
from linkdet.capture.freeze.inputs import Inputs
from linkdet.capture.freeze.inputs_coff import CoffInputs
from linkdet.capture.freeze.inputs_gnu import GnuInputs, MingwInputs, WasmInputs
from linkdet.capture.freeze.inputs_macho import MachoInputs
from linkdet.capture.freeze.mirror import Mirror
from linkdet.capture.freeze.store import Store
from linkdet.command import response
from linkdet.command.arguments import Argument, detect_format, main_output, parse, words_of
from linkdet.command.options import Role
from linkdet.command.source import Source
from linkdet.system.errors import LinkdetError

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
_INPUT_NAME = re.compile(r"^@|^/(dev|proc)/|\.(o|obj|lo|bc|a|rlib|lib|so[.\d]*|dylib|tbd|lds?)$")


@dataclass(frozen=True)
class Frozen:
    args: list[str]
    # Relative to the folder that the link was frozen into, as are `executables` and `output`.
    cwd: str
    env: dict[str, str]
    format: str
    # Inputs that the command line names and that were not found.
    missing: list[str]
    # The processor of the first ELF object.
    machine: str | None = None
    # The programs among the copies.
    executables: tuple[str, ...] = ()
    # Other links that use its cache. Each is frozen into its own `sharer_folder`.
    cache_sharers: tuple["Frozen", ...] = ()

    @property
    def output(self) -> str:
        """The path of the main output."""
        named = main_output(parse(self.args, self.format), self.format)
        return posixpath.normpath(posixpath.join(self.cwd, named))


def sharer_folder(number: int) -> str:
    return f"other-links/{number + 1}"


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
    rename: Mapping[str, str] | None = None,
    portable: bool = False,
    trusted: bool = True,
    unmoved: Collection[str] = (),
) -> Frozen:
    """Copy a link's inputs to `folder`/root, and return the link that uses only the copies.

    `linker` is asked for its built-in search directories, if a library is found nowhere else.
    Links frozen through one `store` share equal files. Paths are looked up under `root`.
    `rename` maps folders, such as a random scratch folder, to their absolute paths in the copy.
    A `portable` link carries GCC if it needs it, and else leaves out GCC's plugin.
    A link that is not `trusted` loses every plugin and program that the linker would run.
    Outputs at the `unmoved` paths stay there: confinement redirects those writes.
    """
    source = Source(cwd, root)
    format, arguments = read_command(args, source, env, linker, format)
    mirror = Mirror(source, rename or {}, unmoved)
    inputs = _FAMILIES[format](mirror, list(filter(_is_kept, arguments)), env, linker)
    arguments = _relocated(inputs, portable, trusted)
    kept = {name: env[name] for name in _VARIABLES if name in env}
    if inputs.damaged and not trusted:
        raise LinkdetError(inputs.damaged[0])
    if inputs.has_gcc_lto:
        if not trusted:
            raise LinkdetError(
                "its objects hold GCC's LTO bytecode, so linking runs a plugin and a compiler of "
                "the reproducer's choice. Use `linkdet capture` on the build instead"
            )
        kept |= gcc_lto.add_compiler(env, mirror, portable)
        if portable:
            gcc_lto.make_plugin_portable(inputs.arguments, mirror)
        arguments = [gcc_lto.with_wrapper(each, kept) for each in arguments]
    words = words_of(arguments) + inputs.extra_words()
    mirror.write(folder / ROOT, store or Store())
    new_cwd = (ROOT + mirror.cwd).rstrip("/")
    programs = tuple(sorted(ROOT + place for place in mirror.programs))
    return Frozen(words, new_cwd, kept, format, inputs.missing, inputs.machine, programs)


def input_files(args: Sequence[str], cwd: str, env: Mapping[str, str]) -> list[Path]:
    """Return the inputs that the command line, its scripts and its thin archives lead to."""
    source = Source(cwd)
    format, arguments = read_command(args, source, env, ())
    inputs = _FAMILIES[format](Mirror(source, {}), arguments, env, ())
    inputs.reads_objects = False
    for argument in inputs.arguments:
        if argument.role is not Role.PROGRAM:
            inputs.relocate(argument)
    return list(inputs.files.values())


def _relocated(inputs: Inputs, portable: bool, trusted: bool) -> list[Argument]:
    listed = [each for each in inputs.arguments if trusted or each.role is not Role.PROGRAM]
    # Whether GCC's plugin is needed is known only after all inputs have been seen.
    values = [None if gcc_lto.is_for_plugin(each) else inputs.relocate(each) for each in listed]
    keeps_plugin = inputs.has_gcc_lto or (trusted and not portable)
    return [
        argument.with_value(inputs.relocate(argument) if value is None else value)
        for argument, value in zip(listed, values, strict=True)
        if value is not None or keeps_plugin
    ]


def read_command(
    args: Sequence[str],
    source: Source,
    env: Mapping[str, str],
    linker: Sequence[str],
    format: str | None = None,
) -> tuple[str, list[Argument]]:
    """Return a link's format and all of its arguments, wherever they were stored.

    If the link changes its directory, `source` follows.
    """
    words = response.expand(args, source, format or detect_format(args, linker))
    format = format or detect_format(words, linker)
    if format == "coff":
        before, after = (response.split(env.get(name, ""), True) for name in ("LINK", "_LINK_"))
        words = [*before, *words, *after]
    arguments = parse(words, format)
    for argument in arguments:
        if argument.role is Role.DIRECTORY and argument.name in _CHANGE_DIRECTORY:
            source.cwd = source.route(argument.value).end
    return format, arguments if format == "coff" else _with_unknown_values(arguments, source)


def _with_unknown_values(arguments: list[Argument], source: Source) -> list[Argument]:
    """After an option that is not known here, a word that cannot be an input is its value."""
    joined: list[Argument] = []
    for each in arguments:
        last = joined[-1] if joined else each
        if (
            (last.role, last.value, each.role, each.name) == (Role.OTHER, "", Role.INPUT, "")
            and not _INPUT_NAME.search(each.value)
            and not source.file(each.value)
        ):
            joined[-1] = last._replace(words=last.words + each.words, value=each.value)
        else:
            joined.append(each)
    return joined


def _is_kept(argument: Argument) -> bool:
    if argument.role is Role.DIRECTORY:
        return argument.name not in _CHANGE_DIRECTORY
    return argument.role is not Role.RUN_ONLY and argument.name != "rsp-quoting"

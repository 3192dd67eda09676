"""Giving the copy of a link the GCC that its LTO bytecode needs.

Such a link runs the compiler, and only the release that wrote the bytecode can read it. So the copy
carries the four programs that the link starts, with their loader and their libraries. Each program
has a script beside it that starts it through that loader.
"""

import contextlib
import functools
import os
import re
import shlex
import shutil
import struct
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from linkdet.binary.blob import Malformed
from linkdet.capture.freeze.mirror import Mirror
from linkdet.capture.freeze.older_glibc import without_c23_functions
from linkdet.command.arguments import Argument

_FOLDER = "gcc-lto"
_DRIVER, _WRAPPER = "gcc", "lto-wrapper"
_VARIABLES = {"COLLECT_GCC": _DRIVER, "COLLECT_LTO_WRAPPER": _WRAPPER}
_PLUGIN = re.compile(r"liblto_plugin|lto-wrapper$|-(fresolution|pass-through|linker-output)")
_SCRIPT = """\
#!/bin/sh
here=${{0%/*}}
# A library that was built for this machine may not load beside these.
unset LD_PRELOAD
exec "$here/lib/{loader}" --library-path "$here/lib" "$here/bin/{name}" {flags}"$@"
"""


def is_for_plugin(argument: Argument) -> bool:
    return argument.name in ("plugin", "plugin-opt") and bool(_PLUGIN.search(argument.words[-1]))


def add_compiler(env: Mapping[str, str], mirror: Mirror, portable: bool) -> dict[str, str]:
    """Return the variables that GCC's plugin needs. A `portable` link gets its own compiler."""
    # Elsewhere "gcc" may mean another release.
    name = env.get("COLLECT_GCC", "gcc")
    named = os.path.join(mirror.source.cwd, name) if "/" in name else name
    found = shutil.which(named, path=env.get("PATH"))
    kept = {variable: env[variable] for variable in _VARIABLES if variable in env}
    kept["COLLECT_GCC"] = os.path.realpath(found) if found else name
    if found and (portable or Path(found).parent.name == _FOLDER):
        files = _files_of(Path(kept["COLLECT_GCC"]), env.get("PATH", os.defpath))
        for place, content in files.items():
            is_program = not place.startswith(("lib/lib", "bin/"))
            spelt = mirror.add_new(f"/{_FOLDER}/{place}", content, is_program)
            kept |= {variable: spelt for variable, own in _VARIABLES.items() if own == place}
    return kept | {"COLLECT_GCC_OPTIONS": _options(env, mirror)}


def make_plugin_portable(arguments: Iterable[Argument], mirror: Mirror) -> None:
    for path in (each.value for each in arguments if each.name == "plugin" and is_for_plugin(each)):
        if file := mirror.source.file(path):
            with contextlib.suppress(Malformed, struct.error):
                mirror.add_file(path, without_c23_functions(file.read_bytes()))


def with_wrapper(argument: Argument, variables: Mapping[str, str]) -> Argument:
    """Point the option that names lto-wrapper at the copy. The plugin ignores the variable."""
    if argument.name == "plugin-opt" and argument.value.endswith(_WRAPPER):
        return argument.with_value(variables.get("COLLECT_LTO_WRAPPER", argument.value))
    return argument


def _options(env: Mapping[str, str], mirror: Mirror) -> str:
    """COLLECT_GCC_OPTIONS for the copy. The compiler gets them, and writes beside the output."""
    words = shlex.split(env.get("COLLECT_GCC_OPTIONS", ""))
    for at, word in enumerate(words):
        if word in ("-o", "-dumpdir") and words[at + 1 :]:
            # -dumpdir gives only the start of a name, which the "x" completes.
            words[at + 1] = mirror.add_output(words[at + 1] + "x")[:-1]
        elif word.startswith("-specs="):
            words[at] = "-specs=" + mirror.add_file(word.removeprefix("-specs="))
    # The plugin reads no other style of quoting.
    return " ".join("'" + word.replace("'", "'\\''") + "'" for word in words)


def _files_of(driver: Path, path: str) -> dict[str, bytes | Path]:
    if driver.parent.name == _FOLDER:  # the link has been frozen before
        files = (file for file in driver.parent.rglob("*") if file.is_file())
        return {str(file.relative_to(driver.parent)): file for file in files}
    return _installed_files(driver, path)


@functools.cache
def _installed_files(driver: Path, path: str) -> dict[str, bytes | Path]:
    """The compiler's files, by their new paths. Empty if it cannot be copied."""

    def output_of(*command: str | Path) -> str:
        return os.fsdecode(subprocess.run(command, capture_output=True, timeout=60).stdout)

    programs: dict[str, str | None] = {_DRIVER: str(driver)}
    for name in (_WRAPPER, "lto1", "as"):
        programs[name] = shutil.which(
            output_of(driver, f"-print-prog-name={name}").strip(), path=path
        )
    files: dict[str, bytes | Path] = {}
    for name, program in programs.items():
        listed = output_of("ldd", program) if program and shutil.which("ldd") else ""
        if not (program and (loader := re.search(r"^\s*(/.*) \(0x", listed, re.M))):
            return {}
        loader_name = os.path.basename(loader[1].partition(" => ")[0])
        files[f"lib/{loader_name}"] = Path(loader[1].rpartition(" => ")[2])
        for soname, library in re.findall(r"^\s*([^/\s]+) => (/.*) \(0x", listed, re.M):
            files[f"lib/{soname}"] = Path(library)
        flags = '-B"$here/" ' if name == _DRIVER else ""
        files[f"bin/{name}"] = Path(program)
        files[name] = _SCRIPT.format(loader=loader_name, name=name, flags=flags).encode()
    return files


def why_impossible(env: Mapping[str, str], ignores_gcc_lto: bool) -> str | None:
    """Return why the frozen link that has `env` cannot be done here, if that is known."""
    if "COLLECT_GCC" in env and ignores_gcc_lto:
        return "its objects hold GCC's LTO bytecode, and this linker cannot load GCC's plugin"
    for program in filter(None, map(env.get, _VARIABLES)):
        if not (program.startswith(".") or shutil.which(program)):
            return f"its objects hold GCC's LTO bytecode, which needs {program} on this machine"
    return None

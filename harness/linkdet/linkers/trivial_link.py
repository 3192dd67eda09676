"""A link of one tiny object, on which to prove that a linker does not take a flag."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from linkdet.linkers.identify import Linker
from linkdet.linkers.processors import PROBE_SECONDS
from linkdet.linkers.profile import split_variation
from linkdet.system import process
from linkdet.system.outcome import Outcome

_SOURCE = "void _start(void) {}\n"
# format: the compiler, and the linker's arguments
_RECIPES = {
    "elf": ("cc", "-o out"),
    "mingw": ("clang --target=x86_64-w64-mingw32", "-m i386pep -e _start -o out"),
    "coff": ("clang --target=x86_64-windows-msvc", "/entry:_start /subsystem:console /out:out"),
    "macho": (
        "clang --target=x86_64-apple-macos11",
        "-arch x86_64 -platform_version macos 11.0 11.0 -dylib -o out",
    ),
    "wasm": ("clang --target=wasm32", "-o out"),
}


class TrivialLink:
    def __init__(
        self, linker: Linker, env: Mapping[str, str], folder: Path, formats: Sequence[str] = ()
    ) -> None:
        self._linker, self._folder = linker, folder
        self._formats = formats or linker.profile.formats
        self._prefix, variables = split_variation(linker.profile.prefix)
        self._env = {**env, **dict(variables), "HOME": str(folder), "TMPDIR": str(folder)}

    @property
    def works(self) -> bool:
        return self._arguments is not None

    @cached_property
    def _arguments(self) -> list[str] | None:
        (self._folder / "tiny.c").write_text(_SOURCE)
        for format in self._formats:
            compiler, rest = _RECIPES[format]
            arguments = [*self._prefix, "tiny.o", *rest.split()]
            compiled = self._run([*compiler.split(), "-c", "tiny.c", "-o", "tiny.o"], 60)
            if compiled.ok and self._run([*self._linker.command, *arguments]).ok:
                return arguments
        return None

    def link(self, flags: Sequence[str], linker: Linker | None = None) -> Outcome:
        return self._run([*(linker or self._linker).command, *(self._arguments or ()), *flags])

    def _run(self, argv: list[str], seconds: int = PROBE_SECONDS) -> Outcome:
        return process.run(argv, env=self._env, cwd=self._folder, timeout=seconds, grace=0.05)

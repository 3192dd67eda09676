"""What a generator builds with: its folder, its random numbers, and the tools that make objects."""

import os
import platform
import random
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeVar

from linkdet.cases.generators.arrival.bitcode import PREAMBLE_SOURCE, Module
from linkdet.cases.generators.arrival.outline import Outline
from linkdet.cases.generators.machines import CLANG_TARGETS, INSTRUCTIONS, Instructions
from linkdet.cases.generators.ties import Ties
from linkdet.cases.generators.units import UNITS, Unit
from linkdet.system.errors import LinkdetError, ToolMissing
from linkdet.system.text import printable

T = TypeVar("T")

Arrival = Literal["object", "archive", "library", "bitcode", "archived-bitcode"]

TOOL_TIMEOUT = 600
# Its time grows with the square of the groups that have a section of one name.
_MOST_GROUPS_FOR_GNU_AS = 20_000
_LTO = {"bitcode": "-flto", "archived-bitcode": "-flto=thin"}


class ToolFailed(LinkdetError):
    """A compiler or an assembler refused what a generator gave it."""


class Builder:
    def __init__(
        self, folder: Path, name: str, seed: int, machine: str, format: str, ties: float
    ) -> None:
        self.folder = folder.resolve()
        self.name = name
        self.machine = machine
        self.format = format
        self.random = random.Random(f"{name}:{seed}")
        self._ties, self._tie_seed = ties, f"{name}:{seed}:ties"
        # For what `ties` adds, so that all else stays as it is without them.
        self.tie_random = random.Random(self._tie_seed)
        self.is_native = (format, machine, sys.platform) == ("elf", platform.machine(), "linux")
        self._objects = 0
        self.arrives: Arrival = "object"
        # Of each object, unless they arrive as they are.
        self.outlines: dict[str, Outline] = {}

    @property
    def lto(self) -> list[str]:
        """The options that make a compiler write bitcode, if it is wanted."""
        return [_LTO[self.arrives]] if self.arrives in _LTO else []

    @property
    def code(self) -> Instructions:
        return INSTRUCTIONS[self.format, self.machine]

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def tied(self) -> bool:
        return self.tie_random.random() < self._ties

    def shuffled(self, items: Iterable[T]) -> list[T]:
        result = list(items)
        self.random.shuffle(result)
        return result

    def unit(self, split: bool = True) -> Unit:
        return UNITS[self.format](
            self.machine, self.format, split, Ties(self._ties, self._tie_seed)
        )

    def units(self, count: int, split: bool = True) -> Iterator[tuple[int, Unit]]:
        """Yield numbered units that make a whole program: the first has an entry point."""
        for number in range(count):
            unit = self.unit(split)
            if number == 0:
                unit.add_entry()
            yield number, unit

    def next_object(self) -> str:
        self._objects += 1
        return f"{self.name}-{self._objects:02}.o"

    def assemble(self, unit: Unit, as_is: bool = False) -> str:
        output, is_carried = self.next_object(), self.arrives != "object" and not as_is
        if is_carried and "archive" in self.arrives:
            # It pulls in a member that has only local symbols.
            unit.function(f"{self.name}_member{self._objects}")
        source = unit.finish()
        unit.needs_clang |= source.count(",comdat") > _MOST_GROUPS_FOR_GNU_AS
        if is_carried:
            self.outlines[output] = Outline(source, self.name, self.code)
        # Some stay native, as the startup files and libraries of a real program do.
        if is_carried and self.lto and self._objects % 3 != 1:
            source = "\n".join([self.preamble, *Module(self.outlines[output], self.format).lines()])
            source = source.replace('source_filename = "-"', f'source_filename = "{output}"', 1)
            command = [*self.clang(), *self.lto, "-w", "-c", "-x", "ir", "-"]
        # GNU as starts ten times sooner than clang, and is there wherever gcc is.
        elif self.is_native and not unit.needs_clang and shutil.which("as"):
            command = ["as"]
        else:
            command = [*self.clang(), "-c", "-x", "assembler", "-"]
        self.run([*command, "-o", output], source)
        return output

    @cached_property
    def preamble(self) -> str:
        options = ["-femit-all-decls", "-fno-stack-protector", *["-fPIC"] * (self.format == "elf")]
        if self.machine == "aarch64":
            # Later releases of LLVM warn about the features of Apple's processors.
            options.append("-mcpu=generic")
        command = [*self.clang(), *options, "-S", "-emit-llvm", "-x", "c", "-", "-o", "-"]
        return self.run(command, PREAMBLE_SOURCE)

    def clang(self) -> list[str]:
        command = ["clang", f"--target={CLANG_TARGETS[self.format, self.machine]}"]
        if self.machine == "loongarch64":
            # It came with clang 16, which is often installed beside an older default.
            names = (f"clang-{version}" for version in range(30, 17, -1))
            command[0] = next(filter(shutil.which, names), "clang")
            # An older one would hand the code to the host's assembler.
            command += ["-fintegrated-as", "-Xclang", "-target-feature", "-Xclang", "+relax"]
        if self.format in ("coff", "mingw"):
            # Otherwise each object holds the time of day.
            command.append("-mno-incremental-linker-compatible")
        return command

    def archive(
        self, suffix: str, members: Sequence[str], thin: bool = False, tool: str = "ar"
    ) -> str:
        output = f"{self.name}{suffix}.a"
        if self.format != "elf" or tool == "llvm-ar" or self.lto:
            tool = self.run([*self.clang(), "-print-prog-name=llvm-ar"]).strip()
        (self.folder / output).unlink(missing_ok=True)
        self.run([tool, "rcsDT" if thin else "rcsD", output, *members])
        if not thin:
            for member in members:
                (self.folder / member).unlink()
        return output

    def write_lines(self, suffix: str, lines: Iterable[str]) -> None:
        (self.folder / f"{self.name}{suffix}").write_text("".join(f"{line}\n" for line in lines))

    def run(self, command: list[str], source: str = "") -> str:
        if not shutil.which(command[0]):
            raise ToolMissing(f"{command[0]} is not installed")
        try:
            done = subprocess.run(
                command,
                input=source,
                cwd=self.folder,
                env={**os.environ, "LC_ALL": "C", "PWD": str(self.folder)},
                capture_output=True,
                text=True,
                errors="replace",
                timeout=TOOL_TIMEOUT,
            )
        except subprocess.TimeoutExpired:
            raise LinkdetError(
                f"generate: {self.name}: {command[0]} took over {TOOL_TIMEOUT} s; lower `count`"
            ) from None
        if done.returncode == 0:
            return done.stdout
        if "No available targets" in done.stderr or "unknown target triple" in done.stderr:
            raise ToolMissing(f"this clang cannot compile for {self.machine}")
        if "(Producer: " in done.stderr:
            raise ToolMissing(f"{command[0]} is too old to read the bitcode of {self.clang()[0]}")
        if "No space left" in done.stderr:
            raise LinkdetError(f"no space left on the disk that holds {self.folder}")
        raise ToolFailed(
            f"generate: {self.name}: {command[0]} failed: {printable(done.stderr.strip(), 600)}"
        )

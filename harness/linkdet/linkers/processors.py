"""Which processors a linker has. Its --help may omit one, so only a link proves a lack."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

from linkdet.binary.tiny_object import tiny_coff, tiny_elf
from linkdet.linkers.failures import TRIES_FOR_PROOF
from linkdet.linkers.machines import EMULATIONS, HOST
from linkdet.linkers.profile import Profile, split_variation
from linkdet.system import process
from linkdet.system.folders import scratch_folder
from linkdet.system.outcome import Outcome

PROBE_SECONDS = 10
# The processors that a case for "any" machine must build for, with BFD's name for each.
_COMMON = {
    "x86_64": "elf64-x86-64",
    "aarch64": "elf64-littleaarch64",
    "arm": "elf32-littlearm",
    "riscv64": "elf64-littleriscv",
    "i686": "elf32-i386",
}


class Processors:
    def __init__(
        self, command: Sequence[str], profile: Profile, env: Mapping[str, str], usage: str
    ) -> None:
        """`usage` is what --help prints."""
        words, variables = split_variation(profile.prefix)
        self._command, self._env = [*command, *words], {**env, **dict(variables)}
        self._profile = profile
        found = re.search(r"supported emulations: (.*)", usage)
        self._listing = found[1].split() if found else []
        self._linked: dict[tuple[str, str], str | None] = {}
        self._has_hung = False

    def emulation(self, format: str, machine: str) -> str | None:
        """Return the name for -m, "" if the format has none, or None if the linker lacks it."""
        if format not in self._profile.all_formats:
            return None
        if (name := self._listed(format, machine)) is not None:
            return name
        if name := self._link(format, machine):
            return name
        is_proof = self._links_something and not self._has_hung
        return None if is_proof else EMULATIONS[format, machine][0]

    def first(self, format: str) -> str:
        """The machine of a case that takes any: the linker's own, or else a common one."""
        listed_first = sorted((HOST, *_COMMON), key=lambda name: self._listed(format, name) is None)
        names = [*self._own, *listed_first]
        return next((name for name in names if self.emulation(format, name) is not None), HOST)

    def _listed(self, format: str, machine: str) -> str | None:
        """Like `emulation`, but only by --help. If that has no list, any name counts as listed."""
        names = EMULATIONS.get((format, machine), ("",))
        if not (self._listing and names[0]):
            return names[0]
        return next((name for name in names if name in self._listing), None)

    @cached_property
    def _own(self) -> list[str]:
        """The machine that the linker gives as its default, if it gives one."""
        flag = self._profile.print_target
        said = self._run([flag]).stdout.decode(errors="replace").strip() if flag else ""
        return [machine for machine, target in _COMMON.items() if target == said]

    @cached_property
    def _links_something(self) -> bool:
        """Whether any tiny object links. If none does, a failure says nothing of a processor."""
        known = (target for target in EMULATIONS if target[0] in self._profile.formats)
        return any(self._link(*each) for each in sorted(known, key=lambda t: not self._listed(*t)))

    def _link(self, format: str, machine: str) -> str | None:
        """Return the first name for -m under which a tiny object links."""
        if (format, machine) not in self._linked:
            tiny = tiny_elf(machine) if format == "elf" else tiny_coff(machine)
            # A linker that fails by chance does not lack the processor.
            names = EMULATIONS[format, machine] * TRIES_FOR_PROOF
            rest = ["-e", "_start", "tiny.o", "-o", "out"]
            working = (name for name in names if self._run(["-m", name, *rest], tiny).ok)
            self._linked[format, machine] = next(working, None)
        return self._linked[format, machine]

    def _run(self, args: list[str], tiny: bytes = b"") -> Outcome:
        if self._has_hung:
            return Outcome(1)
        with scratch_folder() as folder:
            (folder / "tiny.o").write_bytes(tiny)
            env = {**self._env, "HOME": str(folder), "TMPDIR": str(folder)}
            command = [*self._command, *args]
            outcome = process.run(command, env=env, cwd=folder, timeout=PROBE_SECONDS, grace=0.05)
        self._has_hung = outcome.timed_out
        return outcome

"""What a case is built for, which tools that takes, and whether the linker can do it."""

import glob
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from linkdet.capture.freeze.gcc_lto import why_impossible
from linkdet.cases.case import Case
from linkdet.cases.spec import listed
from linkdet.linkers.identify import Linker
from linkdet.linkers.machines import HOST, canonical
from linkdet.system.errors import CaseSkipped, NotKept, ToolMissing, Unsupported

_QEMU_NAMES = {"i686": "i386", "powerpc64le": "ppc64le", "powerpc64": "ppc64", "powerpc": "ppc"}
_VENDORS = ("unknown", "pc", "redhat", "suse")
_TOOL_VARIABLES = {"cc": "CC", "gcc": "CC", "c++": "CXX", "g++": "CXX", "ar": "AR"}


@dataclass(frozen=True)
class Target:
    format: str
    machine: str
    emulation: str
    triple: str
    # The start of each cross tool's name; empty for the host.
    prefix: str = ""
    qemu: str | None = None

    def tool(self, name: str) -> str:
        """Return this target's program for a command's first word."""
        if not self.prefix or name not in _TOOL_VARIABLES:
            return name
        return self.prefix + {"cc": "gcc", "c++": "g++"}.get(name, name)

    def variables(self) -> dict[str, str]:
        found = {_TOOL_VARIABLES[name]: self.tool(name) for name in ("cc", "c++", "ar")}
        found |= {"QLD_TARGET": self.triple, "LINKDET_MACHINE": self.machine}
        if self.prefix and (sysroot := Path("/usr", self.triple)).is_dir():
            found["QEMU_LD_PREFIX"] = str(sysroot)
        return found


def target_for(case: Case, linker: Linker) -> Target:
    """Raise CaseSkipped if the case does not apply to this linker or this machine."""
    _check_requirements(case, linker)
    spec = case.spec
    # A user's case that names no format is taken at its word, whatever the linker.
    declared = spec.format or ("elf" if case.bundled or case.triple else None)
    format = declared or (linker.profile.formats or ["elf"])[0]
    host_triple = f"{HOST}-linux-gnu"
    first, *rest = (case.triple or host_triple).split("-")
    triple = "-".join([canonical(first), *(part for part in rest if part not in _VENDORS)])
    machine = canonical(spec.machine or re.sub(r"^armv.*", "arm", first))
    if format == "wasm":
        machine = "wasm32"
    elif machine == "any":
        machine = linker.processors.first(format)
    emulation = linker.processors.emulation(format, machine)
    # A driver's command line looks like one for ELF, whatever it links.
    unsure = (linker.kind == "unknown" or linker.profile.is_driver) and not case.bundled
    if emulation is None and (declared or spec.machine) and not unsure:
        raise Unsupported(f"the linker does not link {format} for {machine}")
    if triple == host_triple:
        return Target(format, machine, emulation or "", triple)
    if "linux" not in rest:
        raise CaseSkipped(f"{triple} is not a Linux target")
    if not shutil.which(f"{triple}-gcc"):
        raise ToolMissing(f"{triple}-gcc is not installed")
    qemu_name = f"qemu-{_QEMU_NAMES.get(machine, machine)}"
    qemu = shutil.which(qemu_name) or shutil.which(f"{qemu_name}-static")
    if spec.run and not qemu:
        raise ToolMissing(f"{qemu_name} is not installed")
    return Target(format, machine, emulation or "", triple, f"{triple}-", qemu)


def _check_requirements(case: Case, linker: Linker) -> None:
    spec = case.spec
    if spec.skip is not None:
        reason = spec.skip or "its test.toml says to skip it"
        raise NotKept(reason) if spec.recorded else CaseSkipped(reason)
    if (kinds := listed(spec.linkers)) and linker.kind not in kinds:
        raise Unsupported(f"it is for {' and '.join(kinds)} alone")
    patterns = listed(spec.requires_files)
    if patterns and not any(glob.glob(pattern, root_dir=case.folder) for pattern in patterns):
        raise CaseSkipped(f"none of these exist: {', '.join(patterns)}")
    if spec.captured_from and (why := why_impossible(spec.env, linker.profile.ignores_gcc_lto)):
        raise Unsupported(why)
    if linker.kind == "gnu-ld" and spec.gnu_ld_min_version:
        found = re.search(r"\d+(\.\d+)+", linker.version.rpartition(")")[2])
        if found and _numbers(found[0]) < _numbers(spec.gnu_ld_min_version):
            raise CaseSkipped(f"it needs GNU ld {spec.gnu_ld_min_version} or later")


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]

"""Where a format records a path, or its inputs' times, on purpose."""

from collections.abc import Iterable, Iterator

from linkdet.conditions.build import Build
from linkdet.conditions.directory import Directory
from linkdet.conditions.input_names import InputNames
from linkdet.conditions.linker_path import LinkerPath
from linkdet.conditions.mtime import Mtime
from linkdet.linkers.other_builds import OtherBuild
from linkdet.relink.stage import Stage
from linkdet.verdict.log import ByDesign

_PDB_REFERENCE = "pe:*debug* + pe:*CodeView* + pe:*PDB*"
_IN_A_PDB = {
    Directory.name: "the link's directory",
    LinkerPath.name: "the linker's path",
    Build.name: "the linker's path",
    InputNames.name: "its inputs' names",
}
_DEBUG_SECTIONS = "*:.*debug_* + *:.gdb_index:* + macho:__DWARF*"


def recorded_by_design(
    stage: Stage, has_lto: bool, builds: Iterable[OtherBuild] = ()
) -> Iterator[ByDesign]:
    has_pdb = any(n.lower().endswith(".pdb") for n in (*stage.link.written, *stage.named_outputs))
    # With /Brepro, the header's date is a hash that covers the PDB's.
    from_pdb = _PDB_REFERENCE + " + pe:COFF-header:content" * has_pdb
    for condition, what in _IN_A_PDB.items():
        yield ByDesign(condition, "pdb:*", f"a PDB records {what} by design")
        why = f"a program has the path and a hash of its PDB, which records {what} by design"
        yield ByDesign(condition, from_pdb, why)
    if any(build.has_own_label for build in builds):
        yield ByDesign(
            Build.name,
            "elf:.comment:*",
            "the linker records its version line by design, and the other build has another",
        )
    debug_map = "macho:*symbol* + macho:*string-table*"
    yield ByDesign(Directory.name, debug_map, "a debug map records its inputs' paths by design")
    yield ByDesign(Mtime.name, debug_map, "a debug map records its inputs' times by design")
    if stage.link.tool == "nvlink":
        yield ByDesign(
            Mtime.name,
            "elf:.debug_line:*",
            "device LTO records its sources' times by design, in the table of -lineinfo or -G",
        )
    if has_lto:
        yield ByDesign(
            Directory.name,
            _DEBUG_SECTIONS,
            "LTO records the directory in its debug information by design",
        )
        yield ByDesign(
            Directory.name,
            "*:.gnu.lto_*",
            "GCC records the directory in the bytecode of a partial link by design",
        )

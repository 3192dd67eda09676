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
_DEBUG_SECTIONS = "*:.*debug_* + *:.gdb_index:* + macho:__DWARF*"


def recorded_by_design(
    stage: Stage, has_lto: bool, builds: Iterable[OtherBuild] = ()
) -> Iterator[ByDesign]:
    yield ByDesign(Directory.name, "pdb:*", "a PDB records the link's directory by design")
    yield ByDesign(
        Directory.name, _PDB_REFERENCE, "a program records the path of its PDB by design"
    )
    for condition in (LinkerPath.name, Build.name):
        yield ByDesign(
            condition,
            f"pdb:* + {_PDB_REFERENCE}",
            "a PDB records the linker's path by design; only a fixed path avoids it",
        )
    if any(name.lower().endswith(".pdb") for name in (*stage.link.written, *stage.named_outputs)):
        yield ByDesign(
            InputNames.name,
            f"pdb:* + {_PDB_REFERENCE} + pe:COFF-header:content",
            "a PDB records its inputs' names by design, and the program has a hash of the PDB",
        )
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

"""Keeping the import paths of earlier releases working. All names leave out "linkdet."."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

# old module: the module that it now is. "" stands for an empty package.
MODULES = {
    "check": "",
    "capture.archives": "binary.ar",
    "capture.elf_input": "released.elf_input",
    "capture.arguments": "command.arguments",
    "capture.build": "cases.saved.from_build",
    "capture.hook": "capture.record.hook",
    "capture.importing": "cases.saved.from_reproducer",
    "capture.inputs": "capture.freeze.inputs",
    "capture.inputs_coff": "capture.freeze.inputs_coff",
    "capture.inputs_gnu": "capture.freeze.inputs_gnu",
    "capture.inputs_macho": "capture.freeze.inputs_macho",
    "capture.mirror": "capture.freeze.mirror",
    "capture.needed": "capture.freeze.needed",
    "capture.probes": "capture.record.probes",
    "capture.shelf": "cases.saved.folder",
    "capture.store": "capture.freeze.store",
    "capture.unpack": "capture.reproducers.unpack",
    "capture.wishes": "capture.freeze.demands",
    "capture.options": "command.options",
    "capture.response": "command.response",
    "capture.scripts": "command.scripts",
    "capture.snapshot": "system.snapshot",
    "capture.source": "command.source",
    "check.attribution": "triage.attribution",
    "check.baseline": "triage.baseline",
    "check.bundle": "bundle.write",
    "check.case": "run.case",
    "check.coverage": "triage.coverage",
    "check.findings": "triage.findings",
    "check.launcher": "relink.launcher",
    "check.link_check": "triage.link_check",
    "check.members": "bundle.members",
    "check.out_folder": "run.out_folder",
    "check.outputs": "relink.outputs",
    "check.pool": "run.pool",
    "check.record": "bundle.record",
    "check.reduce": "bundle.reduce",
    "check.references": "relink.references",
    "check.relinker": "relink.relinker",
    "check.replay": "bundle.replay",
    "check.repro_script": "bundle.repro_script",
    "check.restage": "bundle.opened",
    "check.rotation": "triage.planners.rotation",
    "check.run": "run.whole_run",
    "check.samples": "triage.samples",
    "check.session": "session",
    "check.shrink": "system.shrink",
    "check.stage": "relink.stage",
    "check.still_shows": "bundle.candidate_test",
    "check.trials": "triage.trials",
    "conditions.native": "released.native",
    "conditions.native.effects": "native.effects",
    "errors": "system.errors",
    "explain.blame": "explain.diagnose.echoes",
    "explain.blob": "binary.blob",
    "explain.bytediff": "explain.pair.bytediff",
    "explain.census": "explain.pair.byte_counts",
    "explain.diagnose.clues": "explain.diagnose.fills",
    "explain.examine": "released.examine",
    "explain.layout": "explain.structure.layout",
    "explain.names": "explain.structure.names",
    "explain.pairing": "explain.pair.matching",
    "explain.pieces": "explain.structure.pieces",
    "explain.records": "binary.records",
    "folders": "system.folders",
    "process": "system.process",
    "text": "system.text",
    "toml_file": "system.toml_file",
}

# "old module:name": "module:name", for what has left its module or has another name.
NAMES = {
    "capture.importing:import_bundle": "released.capture:import_bundle",
    "capture.record:Recorder": "capture.record.stage:Recorder",
    "capture.record:handle": "capture.record.stage:handle",
    "capture.reproducers:MAX_COMMAND_BYTES": "capture.reproducers.dialects:MAX_COMMAND_BYTES",
    "capture.reproducers:Reproducer": "capture.reproducers.dialects:Reproducer",
    "capture.reproducers:is_reproducer": "capture.reproducers.dialects:is_reproducer",
    "capture.reproducers:read": "capture.reproducers.dialects:read",
    "capture.shelf:MAX_LINE": "cases.spec_file:MAX_LINE",
    "capture.shelf:Shelf": "cases.saved.folder:CaseFolder",
    "capture.shelf:link_line": "cases.spec_file:link_line",
    "capture.wishes:Wishes": "capture.freeze.demands:Demands",
    "capture.wishes:wishes_of": "capture.freeze.demands:demands_of",
    "capture.store:Data": "system.mapping:Data",
    "conditions.native:CANNOT_TRACE": "native.helpers:CANNOT_TRACE",
    "conditions.native:PRELOAD": "native.building:PRELOAD",
    "conditions.native:RECIPES": "native.building:RECIPES",
    "conditions.native:SOURCES": "native.building:SOURCES",
    "conditions.native:TRACER": "native.building:TRACER",
    "conditions.native:WITNESS": "native.building:SELF_TEST",
    "conditions.native:build": "native.building:build",
    "conditions.native:build_name": "native.building:build_name",
    "conditions.native:request_variables": "native.helpers:request_variables",
    "conditions.native:source_files": "native.building:source_files",
    "explain.blob:MOST_UNPACKED": "binary.unpack:MOST_UNPACKED",
    "explain.blob:spooled": "binary.unpack:spooled",
    "explain.records:Table": "explain.structure.table:Table",
    "explain.census:Census": "explain.pair.byte_counts:ByteCounts",
    "explain.diagnose.clues:date": "explain.diagnose.timestamps:date",
    "explain.diagnose.clues:guessed_time": "explain.diagnose.timestamps:guessed_time",
    "explain.diagnose.clues:stated_time": "explain.diagnose.timestamps:stated_time",
    "config:UserCondition": "conditions.variations:UserCondition",
    "report.wording:not_applied": "report.coverage_text:not_applied",
    "report.wording:worth": "report.coverage_text:worth",
}

_PREFIX = "linkdet."


class _Finder:
    def __init__(self) -> None:
        self._left = {_PREFIX + old.partition(":")[0] for old in NAMES}

    def find_spec(
        self, name: str, path: Sequence[str] | None, _target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.startswith(_PREFIX) and name.removeprefix(_PREFIX) in MODULES:
            return ModuleSpec(name, _Loader(None), is_package=True)  # type: ignore[arg-type]
        if name in self._left and (found := PathFinder.find_spec(name, path)):
            found.loader = _Loader(found.loader)  # type: ignore[assignment]
            return found
        return None


class _Loader:
    """Loads a module through its `own` loader, or, without one, in place of an old module."""

    def __init__(self, own: object) -> None:
        self._own = own

    def __getattr__(self, name: str) -> object:
        return getattr(self._own, name)

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.removeprefix(_PREFIX)
        if self._own:
            self._own.exec_module(module)  # type: ignore[attr-defined]
        elif MODULES[old]:
            # The very same object, so that patching one patches the other.
            module = sys.modules[_PREFIX + old] = importlib.import_module(_PREFIX + MODULES[old])
        _add_old_names(module, old)


def _add_old_names(module: ModuleType, old: str) -> None:
    otherwise = vars(module).get("__getattr__")

    def find(name: str) -> object:
        if place := NAMES.get(f"{old}:{name}"):
            home, _, new_name = place.partition(":")
            return getattr(importlib.import_module(_PREFIX + home), new_name)
        if otherwise:
            return otherwise(name)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    vars(module)["__getattr__"] = find


def install() -> None:
    sys.meta_path.insert(0, _Finder())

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
    "capture.hook": "released.capture",
    "capture.shim": "released.shim",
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
    "cases.generators.workshop": "cases.generators.builder",
    "check.attribution": "released.check.trials",
    "check.baseline": "released.check.trials",
    "check.bundle": "released.check.findings",
    "check.case": "run.case",
    "check.coverage": "released.check.findings",
    "check.findings": "released.check.findings",
    "check.launcher": "relink.launcher",
    "check.link_check": "released.check.findings",
    "check.members": "bundle.members",
    "check.out_folder": "run.out_folder",
    "check.outputs": "released.check.outputs",
    "check.pool": "run.pool",
    "check.record": "bundle.record",
    "check.reduce": "bundle.reduce",
    "check.references": "released.check.references",
    "check.relinker": "released.check.relinker",
    "check.replay": "bundle.replay",
    "check.repro_script": "released.check.findings",
    "check.restage": "released.check.relinker",
    "check.rotation": "triage.planners.rotation",
    "check.run": "run.whole_run",
    "check.samples": "released.check.trials",
    "check.session": "session",
    "check.shrink": "system.shrink",
    "check.stage": "released.check.relinker",
    "check.still_shows": "released.check.relinker",
    "check.trials": "released.check.trials",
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
    "github.checks": "github.publishing.checks",
    "github.container": "github.sandbox.container",
    "github.image": "github.sandbox.image",
    "github.mounts": "github.sandbox.mounts",
    "github.retry": "github.publishing.retry",
    "process": "system.process",
    "text": "system.text",
    "toml_file": "system.toml_file",
}

# "old module:name": "module:name", for what has left its module or has another name.
NAMES = {
    "cases.generators.dynamic:Imports": "cases.generators.libraries:Imports",
    "cases.generators.workshop:Workshop": "cases.generators.builder:Builder",
    "capture.freeze:why_impossible": "capture.freeze.gcc_lto:why_impossible",
    "capture.hook:Call": "capture.record.listener:Call",
    "capture.hook:LINKER_NAMES": "capture.record.hook:LINKER_NAMES",
    "capture.hook:ancestors": "capture.record.processes:ancestors",
    "capture.hook:call_of": "capture.record.listener:call_of",
    "capture.hook:environment_of": "capture.record.processes:environment_of",
    "capture.hook:words_of_process": "capture.record.processes:words_of_process",
    "github.image:source_digest": "github.sandbox.sources:source_digest",
    "github.mounts:with_linkers_found": "released.action:with_linkers_found",
    "github.out_folder:disarm": "github.out_folder:keep_plain_files",
    "github.retry:Patience": "github.publishing.retry:Retries",
    "capture.importing:import_bundle": "released.capture:import_bundle",
    "capture.record:Recorder": "released.capture:Recorder",
    "capture.record:handle": "released.capture:handle",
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
    "check.attribution:EVIDENCE_LINKS": "triage.planners.blame:EVIDENCE_LINKS",
    "check.bundle:save_case": "bundle.write:save_case",
    "check.coverage:mark_not_applied": "triage.coverage:mark_not_applied",
    "check.findings:allow": "triage.findings:allow",
    "check.link_check:CHEAP_SECONDS": "triage.planners.detect:CHEAP_SECONDS",
    "check.link_check:FIRST_ROUND": "triage.planners.detect:FIRST_ROUND",
    "check.link_check:FIRST_ROUND_UNTHREADED": "triage.planners.detect:FIRST_ROUND_UNTHREADED",
    "check.link_check:KnownFindings": "triage.link_check:KnownFindings",
    "check.link_check:MOST_EXTRA": "triage.planners.detect:MOST_EXTRA",
    "check.link_check:SECOND_LOOK": "triage.planners.detect:SECOND_LOOK",
    "check.outputs:CRASH": "relink.observation:CRASH",
    "check.outputs:STDERR": "relink.observation:STDERR",
    "check.outputs:STDOUT": "relink.observation:STDOUT",
    "check.restage:read_bundle": "bundle.opened:read_bundle",
    "check.samples:STREAMS": "relink.observation:STREAMS",
    "check.trials:links_to_rule_out": "triage.statistics:links_to_rule_out",
    "check.samples:crash_key": "relink.observation:ending_of",
    "linkers.failures:refusal": "released.check.refusal:refusal",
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

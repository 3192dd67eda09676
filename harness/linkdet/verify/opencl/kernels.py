"""Building a case's kernels cold, warm and from a binary, each time in a process of its own."""

import json
from pathlib import Path

from linkdet.binary.blob import Malformed
from linkdet.cases.gpu_spec import OpenCL
from linkdet.cases.workspace import Workspace
from linkdet.explain.formats.poclbin import members
from linkdet.system.errors import CaseFailed, GpuToolMissing, LinkdetError
from linkdet.system.text import plural
from linkdet.verify.opencl.cache import Cache, building_in, keep_for_relinking, short_name
from linkdet.verify.opencl.compare import compare_cold_builds
from linkdet.verify.opencl.drivers import CHILD
from linkdet.verify.opencl.launches import Buffers, launches_of


def check_kernels(workspace: Workspace, table: OpenCL) -> None:
    trial = _Trial(workspace, table, workspace.stage / "pocl", control=False)
    control = _Trial(workspace, table, workspace.private / "pocl-control", control=True)
    if not all(launch.is_self_checking for launch in trial.launches):
        trial.reference = _passing_control(control)
    try:
        trial.run()
    except CaseFailed:
        if trial.reference is None:
            _passing_control(control)
        raise
    if not trial.cold.links:
        raise _untestable(workspace, "this pocl links kernels without calling the linker")
    keep_for_relinking(workspace, trial.cold)
    workspace.result.notes.append(
        f"pocl linked {plural(len(trial.cold.links), 'kernel variant')}; "
        "the kernels ran cold, warm and from a program binary"
    )
    if workspace.case.spec.determinism:
        again = Cache(workspace.private / "pocl-again")
        trial.launch("in a second cold build", again, trial.source, save=again.folder / "binary")
        compare_cold_builds(workspace, trial.cold, again)


def _passing_control(control: "_Trial") -> list[Buffers]:
    try:
        return control.run()
    except CaseFailed as failure:
        problem = f"the kernels fail with the system's linker too: {failure}"
        bundled = control.workspace.case.bundled
        raise (GpuToolMissing if bundled else CaseFailed)(problem) from None


def _untestable(workspace: Workspace, why: str) -> Exception:
    return GpuToolMissing(why) if workspace.case.bundled else LinkdetError(why)


class _Trial:
    """Runs the kernels with the linker under test, or as a control with the system's."""

    def __init__(self, workspace: Workspace, table: OpenCL, cache: Path, *, control: bool) -> None:
        self.workspace, self.options, self.is_control = workspace, table.options, control
        self.source = workspace.root / (table.source or "")
        if not self.source.is_file():
            raise LinkdetError(f"key `opencl.source`: the case has no file {table.source}")
        self.launches = launches_of(table.kernels)
        self.cold = Cache(cache)
        self.reference: list[Buffers] | None = None
        self._scratch = workspace.private / ("control" if control else "trial")
        self._scratch.mkdir()

    def run(self) -> list[Buffers]:
        binary = self._scratch / "program.poclbin"
        results = self.launch("in a cold build", self.cold, self.source, save=binary)
        built = _contents(self.cold)
        try:
            packed = members(binary.read_bytes())
        except Malformed as error:
            # A newer pocl's format. What the binary restores is still checked below.
            self.workspace.result.notes.append(f"the program binary was not opened: {error}")
        else:
            libraries = {short_name(Path(n)): d for n, d in packed.items() if n.endswith(".so")}
            _same_libraries("the program binary", built, libraries)
        for how, cache, program in (
            ("in a warm run", Cache(self.cold.folder), self.source),
            ("from a program binary", Cache(self._scratch / "restored"), binary),
        ):
            self.launch(how, cache, program)
            if cache.links:
                raise CaseFailed(f"{how}, pocl made {plural(len(cache.links), 'link')}, not none")
            _same_libraries(f"{how}, the cache", built, _contents(cache))
        return results

    def launch(
        self, how: str, cache: Cache, program: Path, save: Path | None = None
    ) -> list[Buffers]:
        job, progress, results = (self._scratch / name for name in ("job", "progress", "results"))
        description = {
            "program": str(program),
            "is_binary": program != self.source,
            "options": self.options,
            "launches": [launch.job() for launch in self.launches],
            "save_binary": save and str(save),
            "progress": str(progress),
            "results": str(results),
        }
        job.write_text(json.dumps(description))
        progress.write_text("starting")
        results.unlink(missing_ok=True)
        with building_in(self.workspace, cache, control=self.is_control):
            outcome = self.workspace.run([*CHILD, job])
            if not outcome.ok or not results.exists():
                step = progress.read_text(encoding="utf-8")
                raise CaseFailed(f"{how}, {step}: the process {outcome.describe()}")
        buffers: list[Buffers] = json.loads(results.read_bytes())
        for number, launch in enumerate(self.launches):
            try:
                launch.check(buffers[number], self.reference[number] if self.reference else None)
            except CaseFailed as failure:
                raise CaseFailed(f"{how}, {failure}") from None
        return buffers


def _contents(cache: Cache) -> dict[str, bytes]:
    return {name: path.read_bytes() for name, path in cache.libraries().items()}


def _same_libraries(what: str, built: dict[str, bytes], found: dict[str, bytes]) -> None:
    for name in sorted(built.keys() | found.keys()):
        if built.get(name) != found.get(name):
            raise CaseFailed(f"{what} does not hold the cold build's {name}")

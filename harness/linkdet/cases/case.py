"""A case: a folder with a test.toml, for one target."""

import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from linkdet.capture.freeze import ROOT
from linkdet.cases.spec import Spec, listed
from linkdet.cases.spec_file import SPEC_NAME, read_spec
from linkdet.report.model import Location

# The suite in which the bundled cases got the generators' key `ties`.
TIES_SINCE = 2


@dataclass(frozen=True)
class Case:
    name: str
    folder: Path
    spec: Spec
    bundled: bool = False
    # One of the spec's `targets`; None for the host.
    triple: str | None = None
    # A `bundled` case that is made up for one use: its inputs are not worth caching.
    generated: bool = False
    # The parts of a bundled case that its linker does not take. `spec` is without them.
    left_out: tuple[str, ...] = ()
    # Made of a saved link, though its test.toml looks like one that was written by hand.
    rewritten: bool = False
    # In a bundle, and known to need no confinement: see `Record.is_own_code`.
    is_own_code: bool = False
    # For one that is tried at a larger size: the name that linkdet.toml knows it by.
    grown_from: str | None = None

    @property
    def uses_gpu(self) -> bool:
        driver = shlex.split(self.spec.driver or "cc")[0]
        return (
            bool(self.spec.cuda or self.spec.opencl or self.spec.tool)
            or Path(driver).name == "nvcc"
        )

    @property
    def is_saved_link(self) -> bool:
        """Whether it is from a build, a test, a reproducer or a bundle, and may write anywhere."""
        spec = self.spec
        is_frozen = Path(spec.cwd).parts[:1] == (ROOT,) and not spec.compile
        is_saved = bool(spec.captured_from or spec.recorded) or is_frozen or self.rewritten
        return is_saved and not spec.driver

    def as_of(self, suite: int) -> "Case":
        """The case with the inputs of `suite`. Newer ones must not fail a project unasked."""
        if not self.bundled or self.generated or suite >= TIES_SINCE or self.spec.since > suite:
            return self
        tables = [{k: v for k, v in each.items() if k != "ties"} for each in self.spec.generate]
        return replace(self, spec=structs.replace(self.spec, generate=tables))

    def location(self) -> Location | None:
        if self.bundled:
            return None
        if recorded := self.spec.recorded:
            return Location(path=recorded.file, line=recorded.line) if recorded.file else None
        path = self.folder / SPEC_NAME
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        found = (at for at, line in enumerate(lines, 1) if re.match(r"\s*link\s*=", line))
        return Location(path=str(path), line=next(found, 1))


def load_cases(folder: Path, bundled: bool = False, name: str = "") -> tuple[list[Case], list[str]]:
    """Return the folder's case for each of its targets, and any warnings."""
    spec, warnings = read_spec(folder)
    folder = folder.resolve()
    name, triples = name or folder.name, dict.fromkeys(listed(spec.targets))
    cases = [Case(f"{name}[{triple}]", folder, spec, bundled, triple) for triple in triples]
    return cases or [Case(name, folder, spec, bundled)], warnings

"""A case: a folder with a test.toml, for one target."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from linkdet.cases.spec import Spec, listed
from linkdet.linkers.machines import EMULATIONS, canonical
from linkdet.report.model import Location
from linkdet.system.errors import LinkdetError
from linkdet.system.toml_file import did_you_mean, read_toml

SPEC_NAME = "test.toml"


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

    @property
    def uses_gpu(self) -> bool:
        driver = shlex.split(self.spec.driver or "cc")[0]
        return bool(self.spec.cuda or self.spec.opencl) or Path(driver).name == "nvcc"

    def location(self) -> Location | None:
        if self.bundled:
            return None
        path = self.folder / SPEC_NAME
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        found = (at for at, line in enumerate(lines, 1) if re.match(r"\s*link\s*=", line))
        return Location(path=str(path), line=next(found, 1))


def load_cases(folder: Path, bundled: bool = False) -> tuple[list[Case], list[str]]:
    """Return the folder's case for each of its targets, and any warnings."""
    path = folder / SPEC_NAME
    spec, warnings = read_toml(path, Spec)
    try:
        _validate(spec)
    except LinkdetError as error:
        raise LinkdetError("\n".join([f"{path}: {error}", *warnings])) from None
    warnings += [f"{path}: {doubt}" for doubt in _doubts(spec)]
    folder = folder.resolve()
    triples = dict.fromkeys(listed(spec.targets))
    cases = [Case(f"{folder.name}[{triple}]", folder, spec, bundled, triple) for triple in triples]
    return cases or [Case(folder.name, folder, spec, bundled)], warnings


def _doubts(spec: Spec) -> Iterator[str]:
    if not (spec.run or spec.opencl) and (spec.expect.stdout is not None or spec.expect.exit):
        yield "`expect.stdout` and `expect.exit` are not checked without `run`"
    machines = ["any", "wasm32", *(machine for _, machine in EMULATIONS)]
    if spec.machine and canonical(spec.machine) not in machines:
        yield f"key `machine`: `{spec.machine}` is unknown; {did_you_mean(spec.machine, machines)}"


def _validate(spec: Spec) -> None:
    if not (spec.link or spec.skip is not None or spec.opencl):
        raise LinkdetError("key `link` is missing; it holds the arguments of each link")
    quoted = {"link": listed(spec.link), "driver": [spec.driver or "cc"]}
    for key, lines in {**quoted, "expect.readelf_args": [spec.expect.readelf_args]}.items():
        for line in lines:
            try:
                words = shlex.split(line)
            except ValueError as error:
                raise LinkdetError(f"key `{key}`: {error}") from None
            if not words and key in quoted:
                raise LinkdetError(f"key `{key}` has an empty line")
    if Path(spec.cwd).is_absolute() or ".." in Path(spec.cwd).parts:
        raise LinkdetError("key `cwd` must be a folder inside the case")
    for triple in listed(spec.targets):
        if not re.fullmatch(r"[\w.]+(-[\w.]+)+", triple):
            raise LinkdetError(f"key `targets`: {triple!r} is no triple like aarch64-linux-gnu")
    if spec.generate:
        from linkdet.cases import generators

        for table in spec.generate:
            generators.validate(table)

"""Comparing the caches of two cold builds, leaving out what pocl itself randomises."""

from pathlib import Path

from linkdet.cases.workspace import Workspace
from linkdet.explain import explain
from linkdet.report.losses import LossKind
from linkdet.report.model import Finding
from linkdet.system.errors import CaseFailed
from linkdet.system.text import one_line, plural
from linkdet.verify.opencl.cache import Cache, object_of


def compare_cold_builds(workspace: Workspace, first: Cache, second: Cache) -> None:
    ours, theirs = first.libraries(), second.libraries()
    if odd := sorted(ours.keys() ^ theirs.keys()):
        raise CaseFailed(f"only one of two cold builds has {odd[0]}")
    unequal = [name for name in ours if ours[name].read_bytes() != theirs[name].read_bytes()]
    random = [path.name.partition(".")[0] for link in first.links for path in first.files_of(link)]
    suspects = [name for name in unequal if not _pocl_varied(ours[name], theirs[name], random)]
    if excused := len(unequal) - len(suspects):
        workspace.lose(
            LossKind.MASK,
            "",
            f"cold builds were not compared in {plural(excused, 'file')}: "
            "pocl gave the linker other bytes, or a random name that it recorded",
        )
    if not suspects:
        return
    name = suspects[0]
    explanation = explain(ours[name], theirs[name])
    workspace.fallback_findings.append(
        Finding(
            kind="output",
            level="failure",
            output=one_line(name),
            sizes=explanation.sizes,
            offset=explanation.offset,
            triggers=["repeat"],
            message=f"two cold builds differ in {plural(len(suspects), 'file')} of pocl's cache, "
            "from equal objects under other temporary names",
            cause=explanation.cause,
            echoes=explanation.echoes,
            notes=explanation.notes,
            key=explanation.key,
            picture=explanation.picture,
        )
    )


def _pocl_varied(first: Path, second: Path, random_names: list[str]) -> bool:
    objects = {path.read_bytes() for path in map(object_of, (first, second)) if path.is_file()}
    library = first.read_bytes()
    return len(objects) > 1 or any(name.encode() in library for name in random_names)

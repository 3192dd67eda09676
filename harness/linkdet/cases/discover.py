"""Finding the cases of a run, and choosing among them."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from linkdet.cases.case import Case
from linkdet.cases.tree import CaseTree
from linkdet.report.model import Shard
from linkdet.system.errors import LinkdetError
from linkdet.system.text import matches
from linkdet.system.toml_file import did_you_mean


def bundled_folder() -> Path:
    package = Path(__file__).resolve().parents[1]
    in_wheel, in_checkout = package / "fixtures", package.parents[1] / "fixtures"
    return in_checkout if (package.parents[1] / "pyproject.toml").exists() else in_wheel


def discover(folders: Sequence[Path], only: Sequence[str] = ()) -> tuple[list[Case], list[str]]:
    """Return the cases in `folders`, or the bundled ones, by name; and any warnings."""
    cases: dict[str, Case] = {}
    names: list[str] = []
    bundled = bundled_folder()
    trees = [CaseTree(folder, bundled) for folder in folders or [bundled]]
    warnings = [warning for tree in trees for warning in tree.warnings]
    # Where the folders overlap, a case runs once, under its shortest name.
    found = [each for tree in trees for each in tree.found]
    found.sort(key=lambda each: (each[0][0].name.count("/"), each[0][0].name))
    seen: set[Path] = set()
    for loaded, unknown_keys in found:
        if loaded[0].folder in seen:
            continue
        seen.add(loaded[0].folder)
        names += (case.name for case in loaded)
        chosen = [case for case in loaded if not only or any(_is_named(case, p) for p in only)]
        warnings += unknown_keys if chosen else []
        for case in chosen:
            if (first := cases.setdefault(case.name, case)).folder != case.folder:
                raise LinkdetError(
                    f"two cases are named {case.name}: {first.folder} and {case.folder}; rename one"
                )
    unmatched = [p for p in only if not any(_is_named(case, p) for case in cases.values())]
    if not cases:
        raise LinkdetError(
            f"no cases match --only {' '.join(only)}; {did_you_mean(only[0], names)}"
        )
    warnings += [f"no case matches --only {pattern}" for pattern in unmatched]
    return [cases[name] for name in sorted(cases)], warnings


def _is_named(case: Case, pattern: str) -> bool:
    names = (case.name, case.name.removesuffix(f"[{case.triple}]"), case.folder.name)
    return any(matches(name, pattern) for name in names)


def take_shard(cases: list[Case], index: int, count: int) -> tuple[list[Case], Shard]:
    """Deal the cases out in the order of their names, so that similar ones spread evenly."""
    names = "\0".join(case.name for case in cases).encode(errors="surrogateescape")
    shard = Shard(index=index, count=count, selection=hashlib.sha256(names).hexdigest()[:16])
    return cases[index - 1 :: count], shard

"""Finding the cases of a run, and choosing among them."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from linkdet.cases.case import Case, load_cases
from linkdet.cases.spec_file import SPEC_NAME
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
    warnings: list[str] = []
    names: list[str] = []
    bundled = bundled_folder()
    for folder in (found for given in folders or [bundled] for found in _case_folders(given)):
        loaded, unknown_keys = load_cases(folder, folder.resolve().parent == bundled)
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
    return matches(case.name, pattern) or matches(case.folder.name, pattern)


def _case_folders(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise LinkdetError(f"no such folder of cases: {folder}")
    if (folder / SPEC_NAME).exists():
        return [folder]
    found = sorted(path.parent for path in folder.glob(f"*/{SPEC_NAME}"))
    if not found:
        raise LinkdetError(f"no cases in {folder}: neither it nor a folder in it has a {SPEC_NAME}")
    return found


def take_shard(cases: list[Case], index: int, count: int) -> tuple[list[Case], Shard]:
    """Deal the cases out in the order of their names, so that similar ones spread evenly."""
    names = "\0".join(case.name for case in cases).encode(errors="surrogateescape")
    shard = Shard(index=index, count=count, selection=hashlib.sha256(names).hexdigest()[:16])
    return cases[index - 1 :: count], shard

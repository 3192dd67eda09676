"""The released functions of `linkdet.capture` that now take other arguments."""

from pathlib import Path

from linkdet.cases.saved.from_reproducer import import_reproducer


def import_bundle(bundle: Path, out: Path, max_bytes: int) -> tuple[list[Path], list[str]]:
    return import_reproducer(bundle, out, max_bytes)

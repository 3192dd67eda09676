"""A bundle's `origin/`: a case that builds the link's objects, so that `reduce` can give sources.

A user's case may hold secrets, in its files, its variables and its commands. So it is never copied.
Its compiler calls are watched, and only those that made one of the link's objects are written down.
"""

import contextlib
import shlex
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from linkdet.binary import ar
from linkdet.binary.blob import Malformed, opened
from linkdet.bundle.record import CASE_FOLDER
from linkdet.bundle.regression.compiler_calls import compiler_calls
from linkdet.bundle.regression.recipes import BUILD_SECONDS, Recipe, recipes_of, write_files
from linkdet.cases.case import Case, load_cases
from linkdet.cases.compile import case_files
from linkdet.cases.spec import Spec
from linkdet.cases.spec_file import write_spec
from linkdet.relink.harness import Harness
from linkdet.system.errors import LinkdetError
from linkdet.system.folders import remove, scratch_folder
from linkdet.system.opened_files import opened_files
from linkdet.system.stored_names import restore_names

ORIGIN_FOLDER = "origin"
_SIZE_LIMIT = 4 << 20
_MOST_FILES = 1000


def save_origin(case: Case, bundle: Path, harness: Harness) -> None:
    """Add an origin, unless it is large or cannot be made. `bundle` must have its case already."""
    spec, origin = case.spec, bundle / ORIGIN_FOLDER
    if case.uses_gpu or not (spec.compile or spec.generate):
        return
    origin.mkdir()
    try:
        if case.bundled:
            # A bundled case is public, and holds no secret.
            shutil.copytree(case.folder, origin, dirs_exist_ok=True)
        else:
            commands = _save_sources(case, bundle, harness) if spec.compile else []
            generate = [] if spec.compile else spec.generate
            bare = Spec(compile=commands, generate=generate, link="-o unused", targets=spec.targets)
            write_spec(origin, structs.replace(bare, format=spec.format, machine=spec.machine))
        sizes = [size for _, size, _ in case_files(origin).values()]
        is_small = len(sizes) <= _MOST_FILES and sum(sizes) <= _SIZE_LIMIT
    except (OSError, UnicodeError):
        is_small = False
    if not is_small:
        remove(origin)


def origin_recipes(bundle: Path, case_name: str, harness: Harness) -> list[Recipe]:
    """The recipes that the bundle's origin uses. Empty if it has none, or builds nothing."""
    try:
        cases, _ = load_cases(bundle / ORIGIN_FOLDER)
    except LinkdetError:
        return []
    case = next((each for each in cases if case_name.endswith(f"[{each.triple}]")), cases[0])
    with scratch_folder(harness.scratch) as scratch:
        copy = shutil.copytree(case.folder, scratch / ORIGIN_FOLDER)
        # A zip file keeps no run bits.
        for path in copy.rglob("*"):
            path.chmod(0o755)
        restore_names(copy)
        return _recipes(replace(case, folder=copy), harness)


def _recipes(case: Case, harness: Harness) -> list[Recipe]:
    with scratch_folder(harness.scratch) as scratch:
        calls = compiler_calls(case, harness, scratch)
        return [recipe for call in calls for recipe in recipes_of(call)]


def _save_sources(case: Case, bundle: Path, harness: Harness) -> list[str]:
    """Give each object's sources a folder in the origin. Return the commands that build them."""
    wanted = set(_object_names(bundle / CASE_FOLDER))
    passed = map(harness.env.get, harness.config.pass_env)
    values = [value for value in (*case.spec.env.values(), *passed) if value]
    brief = structs.replace(case.spec, timeout=min(case.spec.timeout, BUILD_SECONDS))
    commands: list[str] = []
    for recipe in _recipes(replace(case, spec=brief), harness):
        if recipe.made in wanted and (needed := _only_what_it_needs(recipe, values, harness.env)):
            folder = bundle / ORIGIN_FOLDER / str(len(commands) + 1)
            folder.mkdir()
            write_files(folder, needed.files)
            # One that fails must not keep the later ones from being seen.
            commands.append(f"cd {folder.name} && {shlex.join(needed.whole_command)} || true")
    return commands


def _object_names(folder: Path) -> Iterable[str]:
    for path in filter(Path.is_file, folder.rglob("*")):
        yield path.name
        with contextlib.suppress(Malformed), opened(path) as blob:
            if blob.read(0, len(ar.MAGIC)) == ar.MAGIC:
                yield from (name.decode(errors="replace") for _, name, _ in ar.named_entries(blob))


def _only_what_it_needs(recipe: Recipe, values: list[str], env: Mapping[str, str]) -> Recipe | None:
    """Keep a header only if the compiler opens it, and a flag that holds one of the variables'
    `values` only if it changes the object. None if the recipe does not work."""
    command = recipe.command
    doubtful = [at for at, word in enumerate(command) if at and any(v in word for v in values)]
    if not (doubtful or recipe.headers):
        return recipe
    with scratch_folder() as folder:
        write_files(folder, recipe.files)

        def build(command: list[str]) -> bytes | None:
            return replace(recipe, command=command).build(folder, env)

        with opened_files(folder) as read:
            expected = build(command)
        if expected is None:
            return None
        for at in reversed(doubtful):
            # Alone, or as the value of the option before it.
            shorter = (command[:start] + command[at + 1 :] for start in (at, max(at - 1, 1)))
            command = next((each for each in shorter if build(each) == expected), command)
    headers = {name: text for name, text in recipe.headers.items() if name in read}
    return replace(recipe, command=command, headers=headers)

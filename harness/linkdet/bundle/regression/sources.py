"""Putting sources, and the commands that build them, in the place of a flat case's objects."""

import posixpath
import shlex
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from linkdet.binary import ar
from linkdet.binary.blob import Blob, Malformed
from linkdet.bundle.regression.recipes import Recipe, write_files
from linkdet.system.folders import scratch_folder

# More objects than this are built in a loop.
_UNROLLED = 2
_ARCHIVE_FLAGS = "rcs"


@dataclass
class Build:
    """How to make one input."""

    output: str
    commands: list[list[str]] = field(default_factory=list)
    sources: dict[str, bytes] = field(default_factory=dict)
    # Whether it gives the very objects that showed the fault.
    identical: bool = True


def find_builds(
    flat: Path, names: Mapping[str, str], recipes: list[Recipe], format: str, env: Mapping[str, str]
) -> list[Build]:
    """A build for each input that has one. `names` gives the new name of each old path."""
    builds: list[Build] = []
    # None stands for a file that is, or will be, built.
    taken: dict[str, bytes | None] = dict.fromkeys(names.values())
    for name, path in {name: path for path, name in names.items()}.items():
        if not recipes or not (flat / name).is_file():
            continue
        content = (flat / name).read_bytes()
        if content.startswith(ar.MAGIC):
            build = _archive_build(name, content, recipes, format, env)
        else:
            build = _object_build(name, posixpath.basename(path), content, recipes, env)
        if not build:
            continue
        members = {words[-1]: None for words in build.commands[:-1]}
        free = all(taken.get(file, text) == text for file, text in build.sources.items())
        if free and taken.keys().isdisjoint(members):
            taken |= build.sources | members
            builds.append(build)
    return builds


def use_builds(flat: Path, builds: list[Build]) -> list[str]:
    """Replace the inputs in `flat` by their sources. Return the commands that build them."""
    for build in builds:
        (flat / build.output).unlink()
        write_files(flat, build.sources)
    commands = [words for build in builds for words in build.commands]
    # Objects that are built alike share one loop. Archives come last, when their members exist.
    stems: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    archives = [words for words in commands if words[1] == _ARCHIVE_FLAGS]
    for *command, source, _, output in (words for words in commands if words not in archives):
        (stem, suffix), ending = posixpath.splitext(source), posixpath.splitext(output)[1]
        stems[shlex.join(command), shlex.quote(suffix), ending and shlex.quote(ending)].append(stem)
    lines = []
    for (command_line, suffix, ending), names in stems.items():
        if len(names) > _UNROLLED:
            step = f'{command_line} "$n"{suffix} -o "$n"{ending}'
            lines.append(f"for n in {shlex.join(names)}; do {step} || exit; done")
        else:
            lines += [f"{command_line} {n}{suffix} -o {n}{ending}" for n in map(shlex.quote, names)]
    return lines + [shlex.join(words) for words in archives]


def _object_build(
    name: str, old_name: str, content: bytes, recipes: list[Recipe], env: Mapping[str, str]
) -> Build | None:
    """Prefer a build that gives `content`. With debug information, there may be none."""
    build = None
    for recipe in (replace(each, made=name) for each in recipes if each.made == old_name):
        with scratch_folder() as scratch:
            write_files(scratch, recipe.files)
            built = recipe.build(scratch, env)
        if built is not None:
            build = Build(name, [recipe.whole_command], recipe.files, identical=built == content)
            if build.identical:
                break
    return build


def _archive_build(
    name: str, content: bytes, recipes: list[Recipe], format: str, env: Mapping[str, str]
) -> Build | None:
    try:
        listed = [each for each in ar.named_entries(Blob.of(content)) if each[0].is_member]
    except Malformed:
        return None
    members = [
        (member.decode(errors="replace"), content[body])
        for _, member, body in listed
        if not member.startswith(b"__.SYMDEF")
    ]
    if not members or len(dict(members)) < len(members):
        return None
    whole = Build(name)
    for member, data in members:
        if not (build := _object_build(member, member, data, recipes, env)):
            return None
        whole.commands += build.commands
        whole.sources |= build.sources
        whole.identical &= build.identical
    whole.commands.append(
        ["ar" if format == "elf" else "llvm-ar", _ARCHIVE_FLAGS, name, *dict(members)]
    )
    return whole

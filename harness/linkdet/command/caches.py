"""A command line's cache option, and the same line without it."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from linkdet.command import response
from linkdet.command.arguments import Argument, parse, words_of
from linkdet.command.options import Role

_FILES = (Role.INPUT, Role.SCRIPT, Role.READ, Role.OUTPUT, Role.WRITE)


def cache_option(arguments: Sequence[Argument]) -> Argument | None:
    """The option that names the cache. The last one counts, and an empty value means none."""
    last = next((each for each in reversed(arguments) if each.role is Role.CACHE), None)
    return last if last and last.value else None


def cache_folder(arguments: Sequence[Argument], cwd: str) -> str:
    """Return the cache's real path, or "" if there is none."""
    option = cache_option(arguments)
    return os.path.realpath(os.path.join(cwd, option.value)) if option else ""


def is_only_a_cache(folder: str, arguments: Sequence[Argument], cwd: str) -> bool:
    """Whether `folder` holds no file of the link, which could not be told from the cache's."""
    named = (".", *(each.value for each in arguments if each.role in _FILES))
    return not any(Path(os.path.realpath(Path(cwd, n))).is_relative_to(folder) for n in named)


def without_roles(words: Sequence[str], format: str, roles: Collection[Role]) -> list[str]:
    return words_of(each for each in parse(words, format) if each.role not in roles)


def leaving_out(
    roles: Collection[Role], args: Sequence[str], words: Sequence[str], format: str, spare: Path
) -> list[str]:
    """Return `args` without the options that have `roles`.

    `words` are `args` with their response files expanded. If such an option is in one of those,
    the rest goes to a new response file at `spare`.
    """
    kept, all_kept = (without_roles(each, format, roles) for each in (args, words))
    if len(args) - len(kept) == len(words) - len(all_kept):
        return kept
    # The options that tell a linker its dialect must come before any response file.
    flavor = all_kept[:2] if all_kept[:1] == ["-flavor"] else []
    arguments = parse(all_kept[len(flavor) :], format)
    telling = [each for each in arguments if each.name in ("m", "arch", "machine")]
    rest = words_of(
        each for each in arguments if each not in telling and each.name != "rsp-quoting"
    )
    spare.parent.mkdir(parents=True, exist_ok=True)
    spare.write_bytes(os.fsencode(response.join(rest, windows=format == "coff")))
    return [*flavor, *words_of(telling), f"@{spare}"]

"""Finding the files of a linker's debug information in its repository, by the ends of paths."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

# Other projects have a src/lib.rs and an include/util.h too.
_FOREIGN = re.compile(
    r"^/(rustc|rust/deps|usr/(local/)?(include|lib))/"
    r"|/(registry/src|git/checkouts|rustlib|_deps|\.conan2?|vcpkg_installed|pkg/mod)/"
)


def match_sources(spelt: Iterable[str], files: Collection[str], folder: Path) -> dict[str, str]:
    """Map paths as the compiler spelt them to `files`, the repository's, which are in `folder`."""
    by_name = defaultdict(list)
    for file in files:
        by_name[os.path.basename(file)].append(file)

    matched = {}
    # path: the file that it would be, for each folder that the repository could have been in
    choices: dict[str, dict[str, str]] = {}
    for text in spelt:
        path = re.sub(r"^(\.\./)+", "", os.path.normpath(text))
        named = by_name.get(os.path.basename(path), [])
        if path.startswith(f"{folder}/"):
            choices[text] = {f"{folder}/": file for file in named if path == f"{folder}/{file}"}
        elif not _FOREIGN.search(path):
            ends = {path.removesuffix(x): x for x in named if f"/{path}".endswith(f"/{x}")}
            longer = [file for file in named if file.endswith(f"/{path}")]
            if path.startswith("/"):
                choices[text] = ends
            elif "" in ends or (ends and not longer):
                matched[text] = ends[min(ends, key=len)]
            elif len(longer) == 1:
                matched[text] = longer[0]

    # A linker is built in one place: here, or else in the one that explains the most.
    votes = Counter(root for each in choices.values() for root in each)
    root = max(votes, key=lambda x: (x == f"{folder}/", votes[x], -len(x)), default="")
    return matched | {text: each[root] for text, each in choices.items() if root in each}

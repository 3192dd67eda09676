"""What all relinks of one worker share, and what it has learnt about each linker."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from linkdet.conditions.catalogue import Catalogue
from linkdet.linkers.identify import Linker
from linkdet.linkers.trivial_link import TrivialLink
from linkdet.native.helpers import Helpers, Route


@dataclass
class LinkerFacts:
    trivial_link: TrivialLink
    # Why its route is "none".
    unreached: str = ""
    # Flags: what it says when it refuses them, or None if it takes them.
    refusals: dict[tuple[str, ...], str | None] = field(default_factory=dict)
    # Whether it leaves an idle process behind, which is then not waited for again.
    lingers: bool = False
    # The files with its own code, once a scheduled link has told.
    modules: list[str] = field(default_factory=list)


@dataclass
class Harness:
    catalogue: Catalogue
    helpers: Helpers
    env: Mapping[str, str]
    scratch: Path
    seed: int = 0
    # How requests get to each linker, once a link has told.
    routes: dict[tuple[str, ...], Route] = field(default_factory=dict)
    _facts: dict[tuple[str, ...], LinkerFacts] = field(default_factory=dict)

    def facts(self, linker: Linker, format: str = "") -> LinkerFacts:
        """One program may take other flags for each format or flavour, as lld and wild do."""
        formats = [each for each in linker.profile.formats[1:] if each == format]
        key = (*linker.command, linker.profile.prefix, *formats)
        if key not in self._facts:
            folder = Path(tempfile.mkdtemp(dir=self.scratch))
            self._facts[key] = LinkerFacts(TrivialLink(linker, self.env, folder, formats))
        return self._facts[key]

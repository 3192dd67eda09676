"""The LTO cache that a recorded link was given."""

import os
from collections.abc import Sequence

from linkdet.command.arguments import Argument
from linkdet.command.caches import cache_folder, cache_option, is_only_a_cache
from linkdet.system.snapshot import Listing
from linkdet.verdict.observation import TEMPORARY

# Where the relinks find theirs, in the stage.
LTO_CACHE = f"{TEMPORARY}linkdet-cache"


class CaseCache:
    def __init__(
        self, arguments: Sequence[Argument], cwd: str, stage: str, pristine: Listing, saved: Listing
    ) -> None:
        option, self.folder = cache_option(arguments), cache_folder(arguments, cwd)
        # The option as the case wrote it, and as the relinks get it. Empty if there is none.
        self.words = option.words if option else ()
        own = os.path.relpath(f"{stage}/{LTO_CACHE}", cwd)
        self.flags = option.with_value(own).words if option else ()
        self.is_apart = bool(option) and is_only_a_cache(self.folder, arguments, cwd)
        self._inside = os.path.relpath(self.folder or stage, os.path.realpath(stage)) + "/"
        # What it holds before the case's first link, by the names in it.
        self.files = self._files_among(pristine)
        self.was_filled = bool(self.files or self._files_among(saved))

    def _files_among(self, listing: Listing) -> Listing:
        return {
            name.removeprefix(self._inside): stamp
            for name, stamp in (listing.items() if self.is_apart else ())
            if name.startswith(self._inside) and stamp[1]
        }

"""`linkdet.conditions.native`, as it was released."""

from collections.abc import Mapping
from pathlib import Path

from linkdet.native import helpers
from linkdet.native.helpers import Route
from linkdet.system.process import Outcome

# It was a package.
__path__: list[str] = []


class Helpers(helpers.Helpers):
    def witness(self, route: Route, request: Mapping[str, int]) -> Outcome:
        return self.self_test(route, request)


def load(cache: Path) -> Helpers:
    loaded = helpers.load(cache)
    return Helpers(loaded.folder, loaded.missing)

"""Finding the built helpers, and putting a command under one of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from linkdet.native.building import PRELOAD, SELF_TEST, SOURCES, TRACER, build, build_name
from linkdet.system import process
from linkdet.system.errors import LinkdetError
from linkdet.system.text import one_line

# The tracer's exit status where ptrace or seccomp is refused.
CANNOT_TRACE = 125
_REQUESTS = ("cpus", "delay", "aim", "heap", "clock_shift", "clock_at", "seed")

# How requests get to the linker.
Route = Literal["preload", "tracer", "none"]


@dataclass(frozen=True)
class Helpers:
    folder: Path
    # Why they could not be built.
    missing: str | None = None

    def reach(
        self, route: Route, request: Mapping[str, int], env: Mapping[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        """Return the words to put before a command, and the variables to add to `env`."""
        if route == "none":
            return [], {}
        variables = request_variables(route, request)
        if route == "tracer":
            return [str(self.folder / TRACER)], variables
        library = f"{self.folder}/{PRELOAD}"
        if " " in library:
            # A space separates the entries of LD_PRELOAD, but not those of the search path.
            library = PRELOAD
            variables["LD_LIBRARY_PATH"] = _joined(env.get("LD_LIBRARY_PATH"), str(self.folder))
        return [], {**variables, "LD_PRELOAD": _joined(env.get("LD_PRELOAD"), library)}

    def self_test(self, route: Route, request: Mapping[str, int]) -> process.Outcome:
        """Run the known-good program under a request."""
        prefix, variables = self.reach(route, request, {})
        command = [*prefix, str(self.folder / SELF_TEST)]
        return process.run(command, env=variables, cwd=self.folder, timeout=60)

    def routes(self) -> list[Route]:
        """Return the routes that work on this machine."""
        return list(self._routes)

    @cached_property
    def _routes(self) -> list[Route]:
        both: list[Route] = [] if self.missing else ["preload", "tracer"]
        return [route for route in both if self.self_test(route, {"cpus": 4}).ok]

    def why_no_tracing(self) -> str | None:
        return None if "tracer" in self.routes() else "ptrace is not allowed here"


def request_variables(route: Route, request: Mapping[str, int]) -> dict[str, str]:
    # All of them, at one width: otherwise each request would change the environment's size too.
    variables = {f"LINKDET_{name.upper()}": f"{request.get(name, 0):011d}" for name in _REQUESTS}
    if route == "tracer":
        # The one way into a static glibc's allocator. It fills blocks with the complement.
        heap = request.get("heap", 0)
        variables["MALLOC_PERTURB_"] = f"{heap and heap ^ 0xFF:3d}"
    return variables


def _joined(*entries: str | None) -> str:
    return ":".join(filter(None, entries))


def load(cache: Path) -> Helpers:
    """Take the helpers that were built into the package, or build them in the cache."""
    name = build_name()
    folder = SOURCES / name if (SOURCES / name).is_dir() else cache / name
    try:
        if not folder.is_dir():
            build(folder)
    except LinkdetError as error:
        return Helpers(folder, one_line(str(error).replace("\n", " "), 200))
    return Helpers(folder)

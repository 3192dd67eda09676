"""The C helpers that show a linker another machine: building them, and asking things of them."""

import hashlib
import os
import platform
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from linkdet.linkers.environment import clean_environment
from linkdet.system import process
from linkdet.system.errors import LinkdetError
from linkdet.system.folders import filling
from linkdet.system.text import one_line

SOURCES = Path(__file__).parent
PRELOAD, TRACER, WITNESS = "linkdet-preload.so", "tracer", "witness"
RECIPES = {
    PRELOAD: "-O2 -fno-builtin -shared -fPIC preload.c -ldl -lrt -pthread",
    TRACER: "-O2 tracer.c",
    WITNESS: "-O2 witness.c -pthread",
}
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

    def witness(self, route: Route, request: Mapping[str, int]) -> process.Outcome:
        """Run the known-good program under a request."""
        prefix, variables = self.reach(route, request, {})
        command = [*prefix, str(self.folder / WITNESS)]
        return process.run(command, env=variables, cwd=self.folder, timeout=60)

    def why_no_tracing(self) -> str | None:
        return None if self.witness("tracer", {"cpus": 4}).ok else "ptrace is not allowed here"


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


def source_files() -> list[Path]:
    return sorted(SOURCES.glob("*.[ch]"))


def build_name() -> str:
    parts = [platform.machine(), os.confstr("CS_GNU_LIBC_VERSION"), RECIPES]
    digest = hashlib.sha256(repr([parts, *map(Path.read_bytes, source_files())]).encode())
    return f"native-{digest.hexdigest()[:16]}"


def build(folder: Path) -> None:
    with filling(folder) as draft:
        for name, recipe in RECIPES.items():
            command = ["cc", "-o", str(draft / name), *recipe.split()]
            env = clean_environment(["TMPDIR"])
            outcome = process.run(command, env=env, cwd=SOURCES, timeout=300)
            if not outcome.ok:
                raise LinkdetError(f"it needs a working C compiler, and cc {outcome.describe()}")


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

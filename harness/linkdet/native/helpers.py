"""Finding the built helpers, and putting a command under one of them."""

import atexit
import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from linkdet.native.building import PRELOAD, SELF_TEST, SOURCES, TRACER, build, build_name
from linkdet.system import process
from linkdet.system.cache import find, store
from linkdet.system.errors import LinkdetError
from linkdet.system.outcome import Outcome
from linkdet.system.text import one_line

# The tracer's exit status where ptrace or seccomp is refused.
CANNOT_TRACE = 125
# The fields of `struct request` in common/control.h, apart from the answers.
_REQUESTS = (
    *("cpus", "delay", "aim", "heap", "clock_shift", "clock_at", "seed", "survey"),
    *("own_path", "libraries", "listen", "shared"),
)
# ANSWERS in common/control.h. Each is 0, 1 or 2.
_ANSWERS = (
    *("host_name", "user_id", "inodes", "entries", "kernel", "memory", "load", "huge_pages"),
    *("machine_id", "terminal", "descriptors", "links", "device", "blocks", "permissions"),
    *("file_times", "file_system", "hard_limits"),
)
# The second is for Rust's tikv-jemallocator.
_JEMALLOC_SETTINGS = ("MALLOC_CONF", "_RJEM_MALLOC_CONF")

# Hardly any machine has just this many CPUs, so the self-test passes only if it was reached.
_PROBE = {"cpus": 61}
_SPARE_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")

# How requests get to the linker.
Route = Literal["preload", "tracer", "none"]


@dataclass(frozen=True)
class Helpers:
    folder: Path
    # Why the helpers could not be built, or do not run.
    missing: str | None = None

    def reach(
        self, route: Route, request: Mapping[str, int], env: Mapping[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        """Return the words to put before a command, and the variables to add to `env`."""
        if route == "none":
            return [], {}
        variables = request_variables(route, request) | runtime_variables(route, request, env)
        if route == "tracer":
            return [str(self.folder / TRACER)], variables
        library = f"{self.folder}/{PRELOAD}"
        if " " in library:
            # A space separates the entries of LD_PRELOAD, but not those of the search path.
            library = PRELOAD
            variables["LD_LIBRARY_PATH"] = _joined(env.get("LD_LIBRARY_PATH"), str(self.folder))
        return [], {**variables, "LD_PRELOAD": _joined(env.get("LD_PRELOAD"), library)}

    def self_test(self, route: Route, request: Mapping[str, int]) -> Outcome:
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
        return [route for route in both if self.self_test(route, _PROBE).ok]

    def why_no_tracing(self) -> str | None:
        return None if "tracer" in self.routes() else self.missing or self._tracer_failure

    @cached_property
    def _tracer_failure(self) -> str:
        outcome = self.self_test("tracer", _PROBE)
        if outcome.status == CANNOT_TRACE:
            return "ptrace is not allowed here"
        return one_line(f"linkdet's tracer fails its self-test: it {outcome.describe()}", 200)


def may_answer_twice(request: Mapping[str, int]) -> bool:
    """Whether the request changes a fact that a linker can also get by a direct system call."""
    return any(map(request.get, (*_ANSWERS, "clock_shift", "clock_at")))


def request_variables(route: Route, request: Mapping[str, int]) -> dict[str, str]:
    # All of them, at one width: otherwise each request would change the environment's size too.
    variables = {f"LINKDET_{name.upper()}": f"{request.get(name, 0):011d}" for name in _REQUESTS}
    variables |= {f"LINKDET_{name.upper()}": str(request.get(name, 0)) for name in _ANSWERS}
    if route == "tracer":
        # The one way into a static glibc's allocator. It fills blocks with the complement.
        heap = request.get("heap", 0)
        variables["MALLOC_PERTURB_"] = f"{heap ^ 0xFF if heap else 0:3d}"
    return variables


def runtime_variables(
    route: Route, request: Mapping[str, int], env: Mapping[str, str]
) -> dict[str, str]:
    """Return settings for the allocators and sanitizers in a linker, after those in `env`."""
    heap = request.get("heap", 0)
    settings = {
        # AddressSanitizer has its own allocator, and insists on being the first library.
        "ASAN_OPTIONS": f"malloc_fill_byte={heap or 0xBE:03d}:max_malloc_fill_size={32 << 20}"
        ":verify_asan_link_order=0"
    }
    if route == "tracer":
        settings |= under_ptrace({})
        # MALLOC_PERTURB_ misses blocks from the thread's cache, and those that grow in place.
        tunables = "glibc.malloc.tcache_count=0:glibc.malloc.top_pad=0"
        # Without `heap`, names that glibc ignores keep the environment's size the same.
        settings["GLIBC_TUNABLES"] = tunables if heap else tunables.replace("glibc", "unset")
    variables = {name: _joined(env.get(name), value) for name, value in settings.items()}
    junk = "junk:alloc" if heap else "junk:false"
    return variables | {name: env.get(name, junk) for name in _JEMALLOC_SETTINGS}


def under_ptrace(env: Mapping[str, str]) -> dict[str, str]:
    """Switch off LeakSanitizer, which uses ptrace itself and aborts if it cannot."""
    return {"LSAN_OPTIONS": _joined(env.get("LSAN_OPTIONS"), "detect_leaks=0")}


def _joined(*entries: str | None) -> str:
    return ":".join(filter(None, entries))


def load(cache: Path) -> Helpers:
    """Take the helpers that were built into the package, or build them where they can run."""
    tried: list[Helpers] = []
    for folder in _folders(cache, build_name()):
        helpers = _built_in(folder)
        if "preload" in helpers.routes():
            return helpers
        if helpers.missing and any(helpers.missing == other.missing for other in tried):
            break  # The folder is not the cause.
        tried.append(helpers)
    return next((helpers for helpers in tried if helpers.routes()), tried[0])


def _folders(cache: Path, name: str) -> Iterator[Path]:
    if find(SOURCES / name):
        yield SOURCES / name
    yield cache / name
    # The cache may be full, or mounted noexec.
    for parent in dict.fromkeys([os.environ.get("TMPDIR") or "/tmp", *_SPARE_FOLDERS]):
        with contextlib.suppress(OSError):
            folder = Path(tempfile.mkdtemp(prefix="linkdet-", dir=parent)).absolute()
            atexit.register(_remove_own, folder, os.getpid())
            yield folder / name


def _remove_own(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def _built_in(folder: Path) -> Helpers:
    try:
        folder = find(folder) or store(folder, build)
    except (LinkdetError, OSError) as error:
        why = str(error)
    else:
        if (helpers := Helpers(folder)).routes():
            return helpers
        why = f"its helper in {folder} {helpers.self_test('preload', _PROBE).describe()}"
    return Helpers(folder, one_line(why.replace("\n", " "), 200))

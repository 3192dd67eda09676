"""Which test made a link. Each test runner leaves other traces, in paths and in /proc."""

import contextlib
import functools
import itertools
import os
import re
import shlex
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from linkdet.capture.record.listener import Call
from linkdet.capture.record.processes import Process, process_of, script_of, thread_that_started
from linkdet.capture.record.random_names import lasting_parts

# lit's %t, and the script that it writes for an external shell.
_LIT_PATH = re.compile(r"(?:^|[=,@:]|-[A-Za-z])(/[^=,:]*)/Output/([^/]+?)\.(?:tmp|script$)")
_CARGO_TEST = re.compile(r"/deps/(\w+)-[0-9a-f]{16}$")
_CTEST_LINE = re.compile(r'^add_test\((?:\[=*\[(.*?)\]=*\]|(\S+)) (".*)\)$', re.M)
_RUNNERS = re.compile(r"(llvm-)?lit(\.py)?|pytest|meson(\.py)?|libtool|test-driver")
_TREE_OF_OUTPUTS = ("CACHEDIR.TAG", "CMakeCache.txt", "pyvenv.cfg")


class Test(NamedTuple):
    name: str
    # An absolute path, and text that is likely to be on the right line of it.
    file: str | None = None
    hint: str = ""


class Origin(NamedTuple):
    # The parts of the output's path that will be the same in the next run; the others are empty.
    output: tuple[str, ...]
    test: Test | None = None
    # The script that is the command itself. It is more likely a suite than one test.
    script: str | None = None


class OriginFinder:
    def __init__(self, top: Path, env: Mapping[str, str]) -> None:
        """Tests' files are looked for under `top`. `env` is what the command starts with."""
        self._top = top
        self._outer_pytest = env.get("PYTEST_CURRENT_TEST")
        self._indexing = threading.Lock()
        self._files: dict[str, list[str]] = defaultdict(list)
        self._fixtures: dict[str, str] = {}
        self._is_indexed = False

    def find(self, call: Call, output: str, above: Sequence[int]) -> Origin:
        """`above` are the processes that led to the link, the nearest first."""
        processes = list(filter(None, map(process_of, above)))
        lasting = lasting_parts(os.path.join(call.cwd, output.removeprefix("/dev/")), above)
        scripts = list(_scripts(processes))
        own = scripts[-1][1] if scripts and scripts[-1][0] is processes[-1] else None
        inner = (Test(Path(path).stem, path) for _, path in scripts if path != own)
        test = (
            self._pytest(call, processes)
            or self._lit(call, output, processes)
            or self._fixture(call, output)
            or next(inner, None)
            or _ctest([Process(call.pid, [call.program, *call.args], call.cwd), *processes])
            or _cargo(call, processes)
        )
        return Origin(lasting, test, own)

    def _pytest(self, call: Call, processes: list[Process]) -> Test | None:
        current = call.env.get("PYTEST_CURRENT_TEST")
        if not current or current == self._outer_pytest:
            return None
        file, _, name = current.rpartition(" (")[0].partition("::")
        # The path starts at pytest's root, which is at or above where it was started.
        starts = [self._top, *(Path(each.cwd) for each in reversed(processes))]
        paths = (folder / file for start in starts for folder in (start, *start.parents))
        found = next((str(path) for path in paths if path.is_file()), None)
        function = name.partition("[")[0].rpartition("::")[2]
        name = re.sub(r"::|\[", ".", name.removesuffix("]"))
        found = found or self._closest_file(file)
        return Test(f"{Path(file).stem}.{name}", found, f"def {function}(")

    def _lit(self, call: Call, output: str, processes: list[Process]) -> Test | None:
        words = [output, call.cwd, *call.args, *(w for each in processes for w in each.words)]
        if not (found := next(filter(None, map(_LIT_PATH.search, words)), None)):
            return None
        beside = f"{found[1]}/{found[2]}"
        file = beside if os.path.isfile(beside) else self._closest_file(beside)
        suffix = output.partition(f"{found[2]}.tmp")[2]
        return Test(found[2], file, f"-o %t{suffix}" if found[2] in output else "")

    def _fixture(self, call: Call, output: str) -> Test | None:
        """Find the fixture after which the runner has named its folder, perhaps with a suffix."""
        self._index()
        folders = (Path(call.cwd), Path(output).parent)
        inside = (each for folder in folders for each in (folder, *folder.parents))
        for folder in (each for each in inside if not self._top.is_relative_to(each)):
            ends = [found.start() for found in re.finditer(r"[\W_]|$", folder.name)]
            for name in (folder.name[:end] for end in reversed(ends)):
                if name in self._fixtures:
                    return Test(name, self._fixtures[name])
        return None

    def _closest_file(self, path: str) -> str | None:
        """Return the file under `top` whose path has the longest ending in common with `path`."""
        self._index()
        wanted = path.split("/")[::-1]

        def shared(file: str) -> int:
            return shared_start([file.split("/")[::-1], wanted])

        return max(sorted(self._files.get(wanted[0], [])), key=shared, default=None)

    def _index(self) -> None:
        with self._indexing:
            if self._is_indexed:
                return
            self._is_indexed = True
            for folder, below, names in os.walk(self._top):
                if folder != str(self._top) and any(name in names for name in _TREE_OF_OUTPUTS):
                    below.clear()
                    continue
                parent, own = os.path.split(folder)
                if "test" not in folder:
                    # A command that starts in / or in a home folder must not wait for all of it.
                    names.clear()
                    if len(Path(folder).relative_to(self._top).parts) >= 3:
                        below.clear()
                below[:] = sorted(name for name in below if not name.startswith("."))
                for name in names:
                    self._files[name].append(f"{folder}/{name}")
                if names and ("test.toml" in names or os.path.basename(parent) == "fixtures"):
                    main = min(names, key=lambda n: (n != "test.toml", own not in n, n))
                    self._fixtures.setdefault(own, f"{folder}/{main}")


def shared_start(paths: Sequence[Sequence[str]]) -> int:
    """Return how many of their first parts all `paths` have in common."""
    columns = zip(*paths, strict=False)
    return len(list(itertools.takewhile(lambda parts: len(set(parts)) == 1, columns)))


def _scripts(processes: list[Process]) -> Iterator[tuple[Process, str]]:
    for process in processes:
        # A script that is told its output wraps the compiler.
        path = None if "-o" in process.words[2:] else script_of(process)
        if path and not _RUNNERS.fullmatch(os.path.basename(path)):
            yield process, path


def _ctest(processes: list[Process]) -> Test | None:
    for process, parent in itertools.pairwise(processes):
        if os.path.basename(parent.words[0]) == "ctest":
            starts = (Path(process.cwd), Path(parent.cwd))
            for folder in (each for start in starts for each in (start, *start.parents)):
                if test := _ctest_table(folder).get(tuple(process.words[1:])):
                    return test
    return None


@functools.cache
def _ctest_table(folder: Path) -> dict[tuple[str, ...], Test]:
    """Return the tests that CMake has listed in `folder`, by their arguments."""
    table: dict[tuple[str, ...], Test] = {}
    with contextlib.suppress(OSError, ValueError):
        text = os.fsdecode((folder / "CTestTestfile.cmake").read_bytes())
        source = re.search(r"^# Source directory: (.*)", text, re.M)
        for bracketed, bare, command in _CTEST_LINE.findall(text):
            name, words = bracketed or bare, shlex.split(command.replace("\\$", "$"))
            table[tuple(words[1:])] = Test(name, source and f"{source[1]}/CMakeLists.txt", name)
    return table


def _cargo(call: Call, processes: list[Process]) -> Test | None:
    """Rust's test harness names each thread after its test, and Linux keeps 15 bytes of that."""
    children = [call.pid, *(each.pid for each in processes)]
    for child, process in zip(children, processes, strict=False):
        if not (program := _CARGO_TEST.search(process.words[0])):
            continue
        thread = call.env.get("NEXTEST_TEST_NAME") or thread_that_started(child, process.pid) or ""
        file = Path(process.cwd, "tests", f"{program[1]}.rs")
        if not file.is_file():
            return Test(f"{program[1]}.{thread.replace('::', '.')}".rstrip(":."))
        start = re.escape(thread.rpartition(":")[2])
        more = r"\w*" if len(thread) == 15 else ""
        names = re.findall(rf"\bfn ({start}{more})\(", os.fsdecode(file.read_bytes()))
        name = names[0] if len(names) == 1 else thread.replace("::", ".")
        return Test(f"{program[1]}.{name}".rstrip(":."), str(file), f"fn {name}" if name else "")
    return None

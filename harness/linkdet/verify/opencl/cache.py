"""pocl's kernel cache: making a private one, and recording the links that fill it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from linkdet.capture.link import Link
from linkdet.cases.workspace import Workspace
from linkdet.system.errors import CaseFailed
from linkdet.system.outcome import Outcome


@dataclass
class Cache:
    """A folder for pocl's cache. pocl's keys ignore the linker, so a cache is never shared."""

    folder: Path
    links: list[Link] = field(default_factory=list)

    def libraries(self) -> dict[str, Path]:
        """What the linker wrote, by KERNEL/VARIANT/KERNEL.so. pocl randomises most other files."""
        return {short_name(path): path for path in sorted(self.folder.glob("*/*/*/*/*.so"))}

    def files_of(self, link: Link) -> list[Path]:
        """A link's object and its output, under the random names that pocl gave them."""
        return [Path(arg) for arg in link.args if arg.startswith(f"{self.folder}/")]


def short_name(path: Path) -> str:
    return "/".join(path.parts[-3:])


def object_of(library: Path) -> Path:
    return library.with_suffix(".so.o")


@contextmanager
def building_in(workspace: Workspace, cache: Cache, *, control: bool = False) -> Iterator[None]:
    """Let pocl use `cache` and the linker under test. A `control` uses the system's linker."""
    cache.folder.mkdir(parents=True, exist_ok=True)
    outer = workspace.env
    workspace.env = outer | {
        "POCL_CACHE_DIR": str(cache.folder),
        "POCL_KERNEL_CACHE": "1",
        # Keeps each library's object file beside it.
        "POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES": "1",
        **({} if control else {"COMPILER_PATH": str(workspace.recorder.folder)}),
    }
    try:
        yield
    except CaseFailed as failure:
        _collect(workspace, cache, failure)
        raise
    else:
        _collect(workspace, cache, None)
    finally:
        workspace.env = outer


def _collect(workspace: Workspace, cache: Cache, failure: CaseFailed | None) -> None:
    links = workspace.recorder.collect()
    workspace.result.links += len(links)
    cache.links += links
    # pocl may carry on after a failed link, and even report success.
    for link in links:
        if link.status:
            problem = f"the linker {Outcome(link.status).ending()} on a kernel"
            raise CaseFailed(f"{problem}, and {failure}" if failure else problem)


def keep_for_relinking(workspace: Workspace, cache: Cache) -> None:
    """Hand over the links, named after their kernels: pocl's own names for them are random."""
    unclaimed = {
        name: object_of(library).read_bytes()
        for name, library in cache.libraries().items()
        if object_of(library).is_file()
    }
    for link in cache.links:
        saved = [link.saved / path.relative_to(workspace.stage) for path in cache.files_of(link)]
        inputs = [path.read_bytes() for path in saved if path.suffix == ".o" and path.is_file()]
        link.label = next((name for name, data in unclaimed.items() if data in inputs), None)
        unclaimed.pop(link.label or "", None)
    workspace.links += [link for link in cache.links if link.written]

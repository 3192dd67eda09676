"""The keys of `test.toml`: qld's fixture format, then linkdet's own additions."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from linkdet.cases.gpu_spec import Cuda, OpenCL
from linkdet.linkers.machines import Format
from linkdet.system.version import FIRST_SUITE

Strings = str | list[str]

# In `link` lines and `env` values, this stands for the absolute path of the case's working copy.
CASE_PLACEHOLDER = "{case}"
# Starts the reason for skipping a recorded link that cannot be repeated.
NOT_KEPT = "not kept: "


def listed(value: Strings) -> list[str]:
    return [value] if isinstance(value, str) else value


class Expect(Struct, kw_only=True, omit_defaults=True):
    stdout: str | None = None
    exit: int = 0
    readelf: Strings = []
    readelf_args: str = "-a"
    readelf_files: dict[str, Strings] = {}
    readelf_arch: dict[str, Strings | dict[str, Strings]] = {}


class Recorded(Struct, kw_only=True, omit_defaults=True):
    """How a link of the linker's own tests was recorded."""

    # The SHA-256 of the linker that the test called.
    linker: str = ""
    # The test's file.
    file: str | None = None
    line: int = 1
    # Another case that has the same link, but for the names of its files.
    same_as: str | None = None
    # What differs from the test's own command line.
    changes: list[str] = []
    # How the test's own call ended: its exit status, or minus the number of a signal.
    status: int | None = None
    # The SHA-256 of each output of that call, or "" if it wrote none. `built/` has the files.
    outputs: dict[str, str] = {}
    # Why that call may rightly have had another result than the copy.
    not_comparable: str | None = None


class OtherLink(Struct, kw_only=True, omit_defaults=True):
    """A direct call of the linker that only fills the cache. Its outputs are not compared."""

    link: str
    cwd: str = "."
    env: dict[str, str] = {}


class Spec(Struct, kw_only=True, omit_defaults=True):
    description: str = ""
    compile: Strings = []
    driver: str | None = None
    link: Strings = []
    output: str | None = None
    run: str | None = None
    expect: Expect = field(default_factory=Expect)
    targets: Strings = []
    determinism: bool = True
    gnu_ld: Literal["pass", "fail"] = "pass"
    gnu_ld_min_version: Annotated[str, Meta(pattern=r"^\d+(\.\d+)+$")] | None = None
    timeout: Annotated[int, Meta(gt=0, le=86400)] = 60
    skip: str | None = None
    requires_files: Strings = []
    diff: Any = None

    # The family of command line and output that the case is written for.
    format: Format | None = None
    # The processor that the inputs are for, or "any" if `compile` follows $LINKDET_MACHINE.
    machine: str | None = None
    # Generators to run before `compile`: tables with a `kind`, a `seed` and parameters.
    generate: list[dict[str, Any]] = []
    # Where the links run, relative to the case.
    cwd: str = "."
    env: dict[str, str] = {}
    # The kind of linker that this link was saved from; another kind may decline it.
    captured_from: str | None = None
    # Files that need their run bit, which a zip file does not keep.
    executables: list[str] = []
    # Whether the linker must refuse the last link. Its exit status and messages are compared.
    link_fails: bool = False
    # The program that takes the `link` lines, if it is not the linker under test.
    tool: Literal["nvlink"] | None = None
    # Makes the case an error, with this message.
    error: str | None = None
    recorded: Recorded | None = None
    shares_cache_with: list[OtherLink] = []
    # Conditions to switch for this case, as in `--vary`.
    vary: Strings = []
    # For a bundled case: the suite that it came in.
    since: Annotated[int, Meta(ge=1)] = FIRST_SUITE
    # The kinds of linker that the case is for; empty for all.
    linkers: Strings = []
    # This case's weight when further relinks are shared out.
    effort: Annotated[float, Meta(gt=0, le=100)] = 1.0
    # For a slow link: its relinks, in place of the usual rounds. `--relinks` overrides it.
    relinks: Annotated[int, Meta(ge=2)] | None = None
    # Whether the compiled inputs may be cached. Bundled cases always are.
    cache: bool = False
    cuda: Cuda | None = None
    opencl: OpenCL | None = None

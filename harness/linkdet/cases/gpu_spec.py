"""The `[cuda]` and `[opencl]` tables of `test.toml`, and the sanitizer's skip rules."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

SanitizerTool = Literal["memcheck", "racecheck", "initcheck", "synccheck"]
Element = Literal[
    "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double"
]

MAX_ELEMENTS = 1 << 20
Count = Annotated[int, Meta(gt=0, le=MAX_ELEMENTS)]
Size = Annotated[list[Count], Meta(min_length=1, max_length=3)]
Numbers = Annotated[list[int | float], Meta(min_length=1, max_length=MAX_ELEMENTS)]
Words = Annotated[str, Meta(pattern=r"\S")]


class SkipRule(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Keeps programs away from compute-sanitizer. They still run without it."""

    # A glob, for the name of the case or of its program.
    name: Words
    reason: Words
    # Empty means every tool.
    tools: list[SanitizerTool] = []


class Cuda(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    # Whether `run` starts a Catch2 program. By default the program's own bytes decide.
    catch2: bool | None = None
    sanitizer_skip: list[SkipRule] = []


class Argument(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A kernel's argument: a scalar, a buffer or local memory."""

    type: Element = "int"
    value: int | float | None = None
    # A buffer's first contents, repeated up to `count` elements or the length of `expect`.
    values: Numbers | None = None
    count: Count | None = None
    # What the buffer holds afterwards.
    expect: Numbers | None = None
    # Elements of local memory.
    local: Count | None = None

    def __post_init__(self) -> None:
        if [self.value is not None, self.length > 0, self.local is not None].count(True) != 1:
            raise ValueError(
                "an argument is one of a scalar (value), a buffer (values, count, expect) "
                "or local memory (local)"
            )
        if len(self.values or []) > self.length:
            raise ValueError(f"`values` is longer than the buffer's {self.length} elements")
        if self.expect and len(self.expect) != self.length:
            raise ValueError(f"`expect` needs one number for each of {self.length} elements")

    @property
    def length(self) -> int:
        """A buffer's elements; 0 for any other argument."""
        return self.count or len(self.expect or self.values or [])


class Kernel(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    name: Words
    global_size: Size
    # One launch, and so one link, for each. Empty leaves the choice to pocl.
    local_sizes: list[Size] = []
    args: list[Argument] = []
    # The relative error allowed in a float or a double.
    tolerance: Annotated[float, Meta(ge=0, lt=1)] = 1e-5

    def __post_init__(self) -> None:
        if not any(argument.length for argument in self.args):
            raise ValueError(f"kernel {self.name} has no buffer, so no result could be checked")
        for size in self.local_sizes:
            fits = len(size) == len(self.global_size) and not any(
                whole % part for whole, part in zip(self.global_size, size, strict=True)
            )
            if not fits:
                raise ValueError(f"local size {size} does not divide {self.global_size}")


class Contract(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Two builds of one host program that checks an OpenCL driver."""

    # Linked by the linker under test.
    program: Words
    # Linked by the system's linker, in `compile`.
    control: Words


class OpenCL(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    source: str | None = None
    options: str = ""
    kernels: list[Kernel] = []
    contract: Contract | None = None

    def __post_init__(self) -> None:
        if bool(self.source) != bool(self.kernels):
            raise ValueError("`source` and `kernels` go together")

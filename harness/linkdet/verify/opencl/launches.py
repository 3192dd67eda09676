"""The launches that a case describes: packing their arguments, and checking their results."""

import itertools
import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

from linkdet.cases.gpu_spec import Argument, Element, Kernel
from linkdet.system.errors import CaseFailed, LinkdetError

# The format character in `struct` of each OpenCL type.
_CODES = dict(zip(get_args(Element), "bBhHiIqQfd", strict=True))

# A launch's buffers afterwards, in hexadecimal, by the argument's index.
Buffers = dict[str, str]


class Launch(NamedTuple):
    kernel: Kernel
    local_size: list[int]

    @property
    def title(self) -> str:
        size = "x".join(map(str, self.local_size))
        return f"kernel {self.kernel.name}" + (f" at local size {size}" if size else "")

    @property
    def is_self_checking(self) -> bool:
        return any(argument.expect for argument in self.kernel.args)

    def job(self) -> dict[str, Any]:
        """Describe the launch for child.py."""
        try:
            args = [_packed(argument) for argument in self.kernel.args]
        except (struct.error, OverflowError) as error:
            raise LinkdetError(f"{self.title}: a number does not fit its `type`: {error}") from None
        sizes = {"global": self.kernel.global_size, "local": self.local_size}
        return {"title": self.title, "kernel": self.kernel.name, "args": args, **sizes}

    def check(self, buffers: Buffers, control: Buffers | None) -> None:
        """Compare the buffers with `expect`, or without any with the system linker's `control`."""
        for index, argument in enumerate(self.kernel.args):
            wanted: Sequence[float] | None = argument.expect
            if argument.length and control and not self.is_self_checking:
                wanted = _unpacked(argument, control[str(index)])
            seen = _unpacked(argument, buffers[str(index)]) if wanted else ()
            for at, (got, want) in enumerate(zip(seen, wanted or (), strict=True)):
                if not self._agree(got, want):
                    raise CaseFailed(
                        f"{self.title} left {got} in element {at} of argument {index}, not {want}"
                    )

    def _agree(self, got: float, want: float) -> bool:
        if isinstance(got, int):
            return got == want
        both_nan = math.isnan(got) and math.isnan(want)
        return both_nan or math.isclose(got, want, rel_tol=self.kernel.tolerance)


def launches_of(kernels: list[Kernel]) -> list[Launch]:
    return [Launch(kernel, size) for kernel in kernels for size in kernel.local_sizes or [[]]]


def _packed(argument: Argument) -> dict[str, str]:
    if argument.value is not None:
        kind, numbers = "scalar", [argument.value]
    else:
        kind = "local" if argument.local else "buffer"
        repeated = itertools.cycle(argument.values or [0])
        numbers = list(itertools.islice(repeated, argument.local or argument.length))
    data = struct.pack(f"={len(numbers)}{_CODES[argument.type]}", *numbers)
    return {"kind": kind, "bytes": data.hex()}


def _unpacked(argument: Argument, data: str) -> tuple[float, ...]:
    return struct.unpack(f"={argument.length}{_CODES[argument.type]}", bytes.fromhex(data))

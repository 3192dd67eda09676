"""Taking out of two outputs the text that linkdet or the compiler put there."""

import os
import re
from collections.abc import Callable, Collection, Sequence

from linkdet.conditions.directory import DEEPER, LONGER
from linkdet.conditions.linker_path import at_usual_place
from linkdet.relink.stage import OTHER_TEMPORARY

TEMPORARY_NAMES = "holds the compiler's temporary names"
INPUT_NAMES = "holds the random name of a temporary file or folder of the driver"
PATHS = "names files by their absolute paths"
OWN_PATH = "names the linker by the path that started it, or files that lie beside it"
COMPRESSION = "has sections that another build compresses otherwise, from the same bytes"
SIZES = "has lines for sections whose size follows the other build's label or compression"
REMARKS = "has lines about the flags that linkdet added"
QUOTES = "has the quotation marks of its locale"
COLOURS = "has colours on a terminal"
TRANSLATED = "is translated in the one link with another language"

# GCC's and LLVM's plugins compile into files with random names, and maps list them.
_TEMPORARY = re.compile(
    rb"(?<=/cc)[A-Za-z0-9]{6}(?=\.)|(?<=/tmp/cc)[A-Za-z0-9]{6}(?![\w/])|(?<=/lto-llvm-)[0-9a-f]{6}"
)
_OTHER_FOLDER = re.compile(rb"/%s/(?=cc|lto-llvm-)" % OTHER_TEMPORARY.encode())

Mask = Callable[[bytes], bytes]


def without_temporary_names(data: bytes) -> bytes:
    return _TEMPORARY.sub(b"XXXXXX", _OTHER_FOLDER.sub(b"/tmp/", data))


def temporary_names(data: bytes) -> list[bytes]:
    return _TEMPORARY.findall(data)


def at_one_path(path: str, other_path: str) -> Mask:
    other, usual = os.fsencode(other_path), os.fsencode(path)
    longer, deeper = LONGER.encode(), DEEPER.encode()
    return lambda data: data.replace(other, usual).replace(longer, b"").replace(deeper, b"")


def by_own_path(linker: str, alias_folder: str) -> Mask:
    return lambda text: at_usual_place(text, linker, alias_folder)


def with_plain_quotes(text: bytes) -> bytes:
    return text.replace("‘".encode(), b"'").replace("’".encode(), b"'")


def without_colours(text: bytes) -> bytes:
    return re.sub(rb"\x1b\[[\d;]*[mK]", b"", text)


def without_flags(flags: Sequence[str]) -> Mask:
    words = sorted({os.fsencode(flag) for flag in flags}, key=len, reverse=True)
    any_flag = b"|".join(map(re.escape, words))
    # With the separator before it, and its quotes.
    pattern = re.compile(rb"""(?:,? ?|\0|\n)(["']?)(?:%s)\1(?![\w=-])""" % any_flag)
    return lambda data: pattern.sub(b"", data) if any(word in data for word in words) else data


def without_remarks(flags: Sequence[str]) -> Mask:
    names = {os.fsencode(re.split("[=:]", flag)[0]) for flag in flags if flag[0] in "-/"}
    return without_lines(names)


def without_lines(names: Collection[bytes]) -> Mask:
    return lambda text: b"".join(
        line for line in text.splitlines(keepends=True) if not any(name in line for name in names)
    )

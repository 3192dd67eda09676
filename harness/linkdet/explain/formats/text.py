"""Text: link maps, dependency files, and what a linker prints."""

import re

from linkdet.binary.blob import Blob
from linkdet.explain.structure.layout import Part

NAME = "text"

# Bell, backspace and escape occur in what a program prints to a terminal.
_NOT_TEXT = re.compile(r"[\0-\6\16-\32\34-\37\ufffd]")


def recognises(head: bytes) -> bool:
    # What follows the text may be alignment, or the rest of an old output.
    text = head.rstrip(b"\0\xff").decode(errors="replace")
    return "\0" not in text and len(_NOT_TEXT.findall(text)) <= len(text) // 8


def parts(blob: Blob) -> list[Part]:
    return [Part(name=NAME, offset=0, size=blob.size, separator=b"\n", holds_addresses=False)]

"""Names from a file, made fit to show."""

import multi_demangle

from linkdet.text import one_line


def decoded(name: bytes) -> str:
    return one_line(name, 120)


def demangled(name: bytes, limit: int = 160) -> str:
    """C++ (Itanium and MSVC) and Rust. A suffix such as `@VERSION` is kept."""
    text = name.decode(errors="replace")
    base, at, version = (text, "", "") if text.startswith("?") else text.partition("@")
    return one_line(multi_demangle.demangle_symbol(base) + at + version, limit)

"""Names from a file, made fit to show."""

import sys

import multi_demangle

from linkdet.system.text import one_line


def decoded(name: bytes) -> str:
    # Both files hold the same names, and may hold tens of thousands.
    return sys.intern(one_line(name, 120))


def demangled(name: bytes, limit: int = 160, *, signature: bool = True) -> str:
    """Demangle C++ (Itanium and MSVC) and Rust. A suffix such as `@VERSION` is kept."""
    text = name.decode(errors="replace")
    base, at, version = (text, "", "") if text.startswith("?") else text.partition("@")
    options = multi_demangle.DemangleOptions(return_type=False, parameters=signature)
    return one_line(multi_demangle.demangle_symbol(base, options) + at + version, limit)


def short(name: bytes) -> str:
    """A demangled name that is short enough to stand in a list."""
    whole = demangled(name)
    return whole if len(whole) <= 40 else demangled(name, 60, signature=False)

"""Telling the links with which a build system tries the toolchain from those of the project."""

import os
import re
from collections.abc import Iterable

from linkdet.capture.record.processes import process_of, script_name

_PROBE_OUTPUT = re.compile(
    r"""
      /CMakeFiles/(CMakeScratch|CMakeTmp|[^/]+/CompilerId\w+)/
    | /CMakeFiles/(_CMakeLTOTest[^/]*|FortranCInterface)/
    | /cmTC_[0-9a-f]+[^/]*$
    | /meson-private/
    | /conftest(\.[^/]*)?$
    | /\.sconf_temp/ | /\.?conf_check_[0-9a-f]+/   # SCons, waf
    | /\.tmp_\d+/ | /flag_check[^/]*$              # Kbuild, Rust's cc crate
    | ^/dev/null$
    """,
    re.VERBOSE,
)
_CONFIGURE = re.compile(r"(?i)configure(\.(sh|py|pl|gnu))?")


def is_probe(output: str, above: Iterable[int]) -> bool:
    """`output` is an absolute path, and `above` are the processes that led to the link."""
    return bool(_PROBE_OUTPUT.search(output)) or any(map(_runs_configure, above))


def _runs_configure(pid: int) -> bool:
    if not (process := process_of(pid)):
        return False
    program = script_name(process.words) or process.words[0]
    return bool(_CONFIGURE.fullmatch(os.path.basename(program)))

"""The variables that a linker gets. It is untrusted, so it gets only those on a list."""

import os
import re
from collections.abc import Iterable

SECRET = re.compile("TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
# What the loader, the C library, a shell or a sanitizer reads in any program.
OF_THE_MACHINE = re.compile(
    r"PATH|HOME|TMPDIR|PWD|OLDPWD|SHLVL|_|TERM|USER|LOGNAME|TZ|LANG|LANGUAGE|GLIBC_TUNABLES"
    r"|LC_(ALL|COLLATE|CTYPE|MESSAGES|NUMERIC|TIME)|LD_(LIBRARY_PATH|PRELOAD|BIND_NOW)"
    r"|MALLOC_(PERTURB_|CHECK_|ARENA_MAX|CONF)|(A|L|M|T|UB)SAN_OPTIONS"
)
_ALWAYS = ("PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "ASAN_OPTIONS", "TSAN_OPTIONS")


def clean_environment(also: Iterable[str] = ()) -> dict[str, str]:
    passed = {name: os.environ[name] for name in (*_ALWAYS, *also) if name in os.environ}
    return {"PATH": os.defpath, **passed, "LC_ALL": "C"}

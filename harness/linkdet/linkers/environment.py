"""The variables that a linker gets. It is untrusted, so they are chosen and not filtered."""

import os
import re
from collections.abc import Iterable

SECRET = re.compile("TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
_ALWAYS = ("PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "ASAN_OPTIONS", "TSAN_OPTIONS")


def clean_environment(also: Iterable[str] = ()) -> dict[str, str]:
    passed = {name: os.environ[name] for name in (*_ALWAYS, *also) if name in os.environ}
    return {"PATH": os.defpath, **passed, "LC_ALL": "C"}

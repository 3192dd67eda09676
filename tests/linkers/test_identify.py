"""Finding out which linker a program is."""

from linkdet.linkers import identify
from support import need, write_files


def test_a_linker_that_is_once_late_with_its_version_keeps_its_profile(tmp_path, monkeypatch):
    late_once = '[ -e "$0.asked" ] || { touch "$0.asked"; exec sleep 600; }'
    write_files(tmp_path, {"ld": f'#!/bin/sh\n{late_once}\nexec {need("ld.bfd")} "$@"\n'})
    (tmp_path / "ld").chmod(0o755)
    monkeypatch.setattr(identify, "PROBE_SECONDS", 2)
    assert identify.identify(str(tmp_path / "ld")).kind == "gnu-ld"

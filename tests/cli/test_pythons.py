"""The oldest Python, and conda-forge's newest. Its builds lack functions that others have."""

import os
import subprocess

import pytest

from planting import SPEC, small_case
from support import ROOT, need, read_report

# Imports each module, and names what it uses of the standard library and this Python lacks.
LACKING = """
import ast, importlib, pathlib, sys, types
top = pathlib.Path(sys.argv[1])
for path in top.glob("linkdet/**/*.py"):
    if path.stem == "__main__":
        continue
    names = vars(importlib.import_module(".".join(path.relative_to(top).with_suffix("").parts)))
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            if node.value.id in ("os", "signal", "fcntl", "resource", "mmap", "select", "time"):
                module = names.get(node.value.id)
                if isinstance(module, types.ModuleType) and not hasattr(module, node.attr):
                    print(path, node.attr)
"""


@pytest.mark.parametrize("name", ["python-oldest", "python-newest"])
def test_the_main_job(tmp_path, name):
    env = {**os.environ, "PYTHONPATH": str(ROOT / "harness")}

    def python(*words):
        command = [need(name), *words]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    assert python("-c", LACKING, ROOT / "harness") == (0, "")
    small_case(tmp_path / "cases/random", SPEC.replace("-o out", "--build-id=uuid -o out"))
    subprocess.run([need("as"), "cases/random/a.s", "-o", "a.o"], cwd=tmp_path, check=True)
    for line, expected in (
        ("capture --out cases -- ld.bfd a.o -o plain", 0),
        ("run --linker ld.bfd --fixtures cases --relinks 2", 1),
        ("replay linkdet-out/findings/random-1", 1),
    ):
        status, said = python("-m", "linkdet", *line.split())
        assert status == expected and "Traceback" not in said, said
    cases = read_report(tmp_path / "linkdet-out")["cases"]
    assert [case["status"] for case in cases] == ["deterministic", "divergent"]

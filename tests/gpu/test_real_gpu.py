"""The sanitizer on real hardware. Without a GPU these skip, in CI too."""

import pytest

from gpu.planted import KERNELS, planted_line, write_fault_cases
from gpu.stand_ins import run
from linkdet.verify.cuda.device import find_gpu
from linkdet.verify.gpu_settings import TOOLS
from support import need

pytestmark = [pytest.mark.gpu, pytest.mark.slow, pytest.mark.usefixtures("toolkit", "real_gpu")]
SANITIZED = ("--gpu", "require", "--sanitize", "all")


@pytest.fixture
def real_gpu():
    if isinstance(problem := find_gpu(), str):
        pytest.skip(f"there is no GPU: {problem}")


@pytest.mark.parametrize("linker", ["ld.bfd", "ld.lld", "mold"])
def test_bundled_cases_pass_under_every_tool(tmp_path, linker):
    done, cases = run(tmp_path, need(linker), "--only", "cuda-*", *SANITIZED)
    assert done.returncode == 0, done.stdout
    for case in cases.values():
        assert (case["status"], case["findings"]) == ("deterministic", [])
        passed = [note for note in case["notes"] if note.endswith("exited with status 0")]
        assert [note.split()[2] for note in passed] == list(TOOLS)


def test_each_tool_reports_its_fault_at_its_line(tmp_path):
    folder = write_fault_cases(tmp_path / "cases")
    chosen = [f"--fixtures={folder / tool}" for tool in TOOLS]
    done, cases = run(tmp_path / "out", need("ld.bfd"), *chosen, *SANITIZED)
    assert done.returncode == 1
    for tool, kernel in KERNELS.items():
        [finding] = cases[tool]["findings"]
        assert finding["tool"] == tool and f"in kernel {kernel} " in finding["message"]
        source = str(folder / tool / "faults.cu")
        assert finding["location"] == {"path": source, "line": planted_line(tool)}

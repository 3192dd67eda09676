"""nvcc's links, which need no GPU."""

import shutil

import pytest

from gpu.stand_ins import faulty, gpu_driver, run
from support import ROOT, linkdet, need

pytestmark = pytest.mark.usefixtures("toolkit")
FEW = ("--relinks", "3")
PLAIN = ("--only", "cuda-plain", *FEW)
NO_GPU = {"CUDA_VISIBLE_DEVICES": "-1"}
APPEND_PID = 'printf %08d $$ >> "$out"'


@pytest.mark.parametrize("linker", ["ld.bfd", "ld.lld", "mold"])
def test_bundled_cases_pass_without_a_gpu(tmp_path, linker):
    options = ("--only", "cuda-*", "--sanitize", "memcheck", *FEW)
    done, cases = run(tmp_path, need(linker), *options, env=NO_GPU)
    assert done.returncode == 0, done.stdout
    assert [case["status"] for case in cases.values()] == ["deterministic"] * 5
    for case in cases.values():
        assert "run, memcheck skipped: there is no GPU" in " ".join(case["notes"])


def test_a_planted_difference_in_the_host_link(tmp_path):
    linker = faulty(tmp_path / "ld", APPEND_PID)
    done, cases = run(tmp_path / "out", linker, *PLAIN, env=NO_GPU)
    [finding] = cases["cuda-plain"]["findings"]
    assert (done.returncode, finding["output"], finding["tool"]) == (1, "reduce", None)


def test_a_planted_difference_in_the_device_link_names_nvlink(tmp_path, toolkit):
    toolkit.mirror(tmp_path / "cuda", faulty(tmp_path / "nvlink", APPEND_PID, toolkit.nvlink()))
    nvcc = tmp_path / "cuda" / "bin" / "nvcc"
    nvcc.unlink()
    nvcc.write_bytes((toolkit.bin / "nvcc").read_bytes())
    nvcc.chmod(0o755)
    env = NO_GPU | {"CUDA_HOME": str(tmp_path / "cuda")}
    done, cases = run(tmp_path / "out", need("ld.bfd"), *PLAIN, env=env)
    [finding] = cases["cuda-plain"]["findings"]
    assert (finding["tool"], finding["output"]) == ("nvlink", "reduce_dlink.sm_75.cubin")
    assert "nvlink: " in done.stdout


def test_source_times_in_device_lto_are_a_notice(tmp_path):
    case = shutil.copytree(ROOT / "fixtures/cuda-lto", tmp_path / "lines")
    spec = case / "test.toml"
    spec.write_text(spec.read_text().replace("-dlto", "-dlto -lineinfo"))
    options = ("--fixtures", case, "--relinks", "8")
    done, cases = run(tmp_path / "out", need("ld.bfd"), *options, env=NO_GPU)
    [finding] = cases["lines"]["findings"]
    assert (done.returncode, finding["level"], finding["triggers"]) == (0, "notice", ["mtime"])


def test_junk_fails_even_where_the_program_cannot_run(tmp_path):
    linker = faulty(tmp_path / "ld", 'echo junk > "$out"')
    done, cases = run(tmp_path / "out", linker, *PLAIN, env=NO_GPU)
    assert (done.returncode, cases["cuda-plain"]["status"]) == (1, "failed")


def test_require_needs_a_gpu(tmp_path):
    env = gpu_driver(tmp_path, status=100)
    done = linkdet("run", "--linker", "ld", *PLAIN, "--gpu", "require", env=env, cwd=tmp_path)
    assert done.returncode == 2 and "no device is detected" in done.stderr


@pytest.mark.parametrize(("mode", "status"), [("auto", 0), ("require", 2)])
def test_a_driver_too_old_for_the_toolkit(tmp_path, mode, status):
    env = gpu_driver(tmp_path, version=9000)
    done, cases = run(tmp_path / "out", need("ld.bfd"), *PLAIN, "--gpu", mode, env=env)
    assert done.returncode == status and "is too old for CUDA" in str(cases["cuda-plain"])


def test_off_never_starts_the_driver(tmp_path):
    env = gpu_driver(tmp_path)
    options = (*PLAIN, "--gpu", "off", "--sanitize", "all")
    done, cases = run(tmp_path / "out", need("ld.bfd"), *options, env=env)
    assert done.returncode == 0 and "skipped: --gpu off" in " ".join(cases["cuda-plain"]["notes"])
    assert "running 1 GPU program" in done.stdout
    assert not (tmp_path / "touched").exists()

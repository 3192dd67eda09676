import os
import re

from gpu.stand_ins import gpu_driver, script
from support import linkdet, need


def doctor(env):
    done = linkdet("doctor", env=env)
    assert done.returncode == 0, done.stderr
    rows = re.findall(r"^  (ok|missing) +(\S+) *(.*)", done.stdout, re.MULTILINE)
    return {name: (mark, text) for mark, name, text in rows}


def test_shows_what_is_installed(tmp_path, toolkit, pocl):
    need("ld.lld")
    (home := tmp_path / "home").mkdir()
    script(tmp_path / "bin" / "qld", r"printf 'qld 0.1 \033[31m\n'")
    variables = {"HOME": str(home), "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    rows = doctor(variables | gpu_driver(tmp_path / "driver", version=99010))
    assert rows["ld.lld"][0] == "ok" and "LLD" in rows["ld.lld"][1]
    assert rows["qld"] == ("ok", r"qld 0.1 \x1b[31m")
    assert rows["pocl"][0] == "ok" and re.search(r"(?i)pocl \d", rows["pocl"][1])
    assert rows["nvcc"] == ("ok", str(toolkit))
    assert rows["GPU"] == ("ok", "Stand-in (sm_90, driver for CUDA 99.1)")
    assert rows["cc"][0] == rows["heap"][0] == "ok"
    assert not list(home.iterdir())


def test_says_how_to_get_what_is_missing(tmp_path):
    empty = {name: str(tmp_path) for name in ("PATH", "OCL_ICD_VENDORS", "LINKDET_CACHE")}
    rows = doctor(empty | gpu_driver(tmp_path / "driver", status=100))
    advice = {
        "mold": "apt install mold",
        "cc": "apt install gcc",
        "pocl": "pocl-opencl-icd",
        "nvcc": "linkdet[cuda]",
        "GPU": "no device is detected",
        "heap": "C compiler",
    }
    for name, text in advice.items():
        assert rows[name][0] == "missing" and text in rows[name][1]

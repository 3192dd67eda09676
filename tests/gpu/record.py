"""Records compute-sanitizer's output for the parser's tests. Run it on a machine with a GPU:

python tests/gpu/record.py tests/gpu/recorded
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from linkdet.verify.cuda.device import find_gpu
from linkdet.verify.cuda.launch import sanitizer_options
from linkdet.verify.cuda.toolkit import find_toolkit
from linkdet.verify.gpu_settings import TOOLS

# The tests pass this as the case's working copy.
ROOT = Path("/tmp/recording/stage/work")
OTHER_ENDINGS = ("clean", "leak", "api", "exit", "abort", "no-cuda")


def main(out):
    toolkit = find_toolkit()
    toolkit.mirror(ROOT.parent / "cuda", toolkit.tool("nvlink"))
    shutil.copytree(Path(__file__).with_name("faults"), ROOT)
    nvcc = ROOT.parent / "cuda" / "bin" / "nvcc"
    subprocess.run([nvcc, "-g", "-lineinfo", "faults.cu", "-o", "faults"], cwd=ROOT, check=True)
    sanitizer = toolkit.tool("compute-sanitizer")
    out.mkdir(exist_ok=True)
    statuses = {}
    for fault in (*TOOLS, *OTHER_ENDINGS):
        options = sanitizer_options(fault if fault in TOOLS else "memcheck", None)
        files = ["--xml", "--save", out / f"{fault}.xml", "--log-file", out / f"{fault}.log"]
        command = [sanitizer, *options, *files, "./faults", fault]
        statuses[fault] = subprocess.run(command, cwd=ROOT).returncode
    version = subprocess.check_output([sanitizer, "--version"], text=True).splitlines()[-1]
    about = {"gpu": str(find_gpu()), "sanitizer": version, "statuses": statuses}
    (out / "about.json").write_text(json.dumps(about, indent=2) + "\n")
    shutil.rmtree(ROOT.parents[1])


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())

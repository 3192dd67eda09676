"""Records what compute-sanitizer writes during a `linkdet run`, for test_sanitizer.py to replay.

On a machine with a GPU:  PYTHONPATH=tests python -m gpu.record
"""

import json
import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from gpu.planted import FAULTS, write_fault_cases
from linkdet.verify.cuda.device import find_gpu
from linkdet.verify.cuda.toolkit import find_toolkit
from support import linkdet, write_files

RECORDED = Path(__file__).with_name("recorded")
# Runs the real sanitizer, then keeps its files and status under the program's last argument.
TAP = """#!/bin/sh
{sanitizer} "$@"
status=$?
for word; do
  case $previous in --save) xml=$word ;; --log-file) log=$word ;; esac
  previous=$word
done
cp "$xml" {kept}/$word.xml
cp "$log" {kept}/$word.log
echo $status > {kept}/$word.status
exit $status
"""


def without_local_paths(text):
    text = re.sub(r"/[^\s<>]*/stage/", "/scratch/stage/", text)
    text = re.sub(r"<path>[^<]*/include/", "<path>/cuda/include/", text)
    return re.sub(r"<module>[^<]*/", "<module>", text)


def main(scratch):
    sanitizer = find_toolkit().sanitizer()
    version = re.search(r"Version (\d+\.\d+)", subprocess.getoutput(f"'{sanitizer}' -v"))[1]
    tap = TAP.format(sanitizer=shlex.quote(str(sanitizer)), kept=shlex.quote(str(scratch)))
    write_files(scratch, {"compute-sanitizer": tap})
    (scratch / "compute-sanitizer").chmod(0o755)
    done = linkdet(
        *("run", "--linker", "ld", "--fixtures", write_fault_cases(scratch / "cases")),
        *("--gpu", "require", "--sanitize", "all", "--relinks", "1", "--out", scratch / "out"),
        env={"PATH": f"{scratch}:{os.environ['PATH']}", "CUDA_HOME": "", "CUDA_PATH": ""},
    )
    print(done.stdout, done.stderr)
    outputs = [*scratch.glob("*.xml"), *scratch.glob("*.log")]
    files = {path.name: without_local_paths(path.read_text()) for path in outputs}
    statuses = {fault: int((scratch / f"{fault}.status").read_text()) for fault in FAULTS}
    about = json.dumps({"gpu": str(find_gpu()), "statuses": statuses}, indent=2) + "\n"
    write_files(RECORDED / version, {**files, "about.json": about})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))

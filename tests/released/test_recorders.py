"""The first release's two recorders, as a program of that time uses them."""

import os
import subprocess

from planting import SOURCE
from support import need, write_files


def test_the_recorder_of_a_case(tmp_path):
    from linkdet.capture.shim import Call

    from linkdet.capture.record import Recorder

    stage = write_files(tmp_path / "stage", {"a.s": SOURCE})
    recorder = Recorder(stage, tmp_path, (need("ld.bfd"),))
    recorder.start()
    driver = ["cc", f"-B{recorder.folder}/", "-nostdlib", "a.s", "-o", "out"]
    subprocess.run(driver, cwd=stage, check=True)
    recorder.record(Call("ld", ["b.o"], str(stage), {}), lambda: 3)
    assert [(link.status, link.written) for link in recorder.collect()] == [(0, ["out"]), (3, [])]


def test_the_hook_of_a_build():
    from linkdet.capture.hook import call_of, hooked

    seen = []
    with hooked(os.environ, lambda pid, run: seen.append((call_of(pid).args, run()))) as env:
        subprocess.run(["sh", "-c", "ld.bfd missing.o -o /dev/null"], env=env, capture_output=True)
    assert seen == [(["missing.o", "-o", "/dev/null"], 1)]

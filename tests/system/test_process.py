import errno
import os
import subprocess
from pathlib import Path

from linkdet.system import process


def test_orphans_are_ended_although_other_processes_end_meanwhile(monkeypatch):
    def fail_for_process_1(look):
        def planted(path, *args, **kwargs):
            if path.parent == Path("/proc/1"):
                raise ProcessLookupError(errno.ESRCH, os.strerror(errno.ESRCH), str(path))
            return look(path, *args, **kwargs)

        return planted

    # A process that is being reaped still has its folder, but none of its files can be looked at.
    monkeypatch.setattr(Path, "stat", fail_for_process_1(Path.stat))
    monkeypatch.setattr(Path, "open", fail_for_process_1(Path.open))
    with process.ending_orphans():
        orphan = int(subprocess.check_output("sleep 600 > /dev/null & echo $!", shell=True))
        assert process.parent_of(orphan) == os.getpid()
    assert not Path(f"/proc/{orphan}").exists()

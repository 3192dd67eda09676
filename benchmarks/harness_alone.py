"""Check one case in this process, to tell the harness's CPU and memory from the linker's."""

import json
import resource
import sys
import time
from pathlib import Path

from linkdet.cases.case import load_cases
from linkdet.run.case import check_case
from linkdet.run.session import Options, open_session
from linkdet.system import process

linker, folder, relinks = sys.argv[1:]
process.contain()
with open_session(Options(linker=linker, relinks=int(relinks))) as session:
    before = time.process_time()
    result = check_case(session, load_cases(Path(folder))[0][0]).result
own, linkers = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
figures = {
    "links": result.links,
    "findings": len(result.findings),
    "own": time.process_time(),
    "start": before,
    "linkers": linkers.ru_utime + linkers.ru_stime,
    "megabytes": own.ru_maxrss * 1024 / 1e6,
}
print(json.dumps(figures))

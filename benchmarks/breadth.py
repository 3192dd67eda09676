"""How much of each linker the bundled suite uses: its options, and its functions.

"Before" is the suite of the first release, run by today's harness. LINKERS names the linkers.
REACH=0 leaves out the functions, which take two whole runs for each.
"""

import os
import re
import subprocess
from collections import defaultdict
from pathlib import Path

from benchmarks import options
from benchmarks.measure import check, say
from linkdet.binary.functions import function_entries
from linkdet.linkers.identify import Linker
from linkdet.report.model import Report
from linkdet.report.reach import unpacked
from linkdet.run.session import Options, Session, open_session

LINKERS = """
  ld.lld-22 mold-2.40.4 wild qld ld.bfd ld.gold
  aarch64-linux-gnu-ld aarch64-linux-gnu-ld.gold x86_64-w64-mingw32-ld
"""
FIRST_RELEASE = "5b2345f"
# What a link reaches does not depend on how often it is repeated.
_QUICK = ("--relinks", 2, "--gpu", "off")
_OWN_CODE = re.compile(r"<?(libwild|linker_utils|qld)::(?!.* as core::fmt::Debug)")


def run(folder: Path) -> None:
    root = Path(__file__).parents[1]
    unpack = f"git -C '{root}' archive {FIRST_RELEASE} fixtures | tar x"
    subprocess.run(unpack, shell=True, cwd=folder, check=True)
    for name in os.environ.get("LINKERS", LINKERS).split():
        with open_session(Options(linker=name, gpu="off")) as session:
            linker = session.linker
            say_options(session)
        if os.environ.get("REACH") == "0":
            continue
        after = check(name, *_QUICK)[1]
        if not (after.reach and after.reach.functions):
            continue
        say_reach(linker, "before", check(name, *_QUICK, "--fixtures", folder / "fixtures")[1])
        say_reach(linker, "after", after)


def say_options(session: Session) -> None:
    linker = session.linker
    for formats, documented in options.listings(linker).items():
        passed = options.passed(session, formats)
        counted = [names for names in documented if options.is_counted(linker, names)]
        unused = [names for names in counted if not names & passed]
        used = len(counted) - len(unused)
        label = f"{Path(linker.path).name}: options for {' and '.join(formats)}, used"
        say(label, f"{used} of {len(counted)} ({used / len(counted):.0%})")
        by_reason = defaultdict(list)
        for names in unused:
            longest = max(sorted(names), key=len)
            by_reason[options.reason("unused", names) or "NO REASON"].append(longest)
        for why, listed in by_reason.items():
            print(f"  {why}: {', '.join(sorted(listed))}")


def say_reach(linker: Linker, when: str, report: Report) -> None:
    if not (reach := report.reach) or not reach.functions:
        return
    share = f"{reach.reached:,} of {reach.functions:,} ({reach.reached / reach.functions:.0%})"
    say(f"{linker.kind}: functions reached, {when}", share)
    if own := _own_functions(linker.path, unpacked(reach.reached_set)):
        unreached = sum(not ran for ran in own.values())
        share = f"{unreached} of {len(own):,} ({unreached / len(own):.0%})"
        say(f"{linker.kind}: its own functions not reached, {when}", share)


def _own_functions(path: str, reached: set[int]) -> dict[str, bool]:
    """Whether each function of a Rust linker's own crates ran, in any of its instances."""
    functions = function_entries(os.path.realpath(path))
    listing = subprocess.run(["nm", "-C", path], capture_output=True, text=True).stdout
    own: dict[str, bool] = defaultdict(bool)
    for address, name in re.findall(r"(?m)^(\w+) [tT] (.*?)(?:::h\w{16})?(?:\.llvm.*)?$", listing):
        if _OWN_CODE.match(name):
            own[name] |= functions.index_at(int(address, 16)) in reached
    return own

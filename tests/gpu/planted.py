"""Cases made from faults/faults.cu, for a real GPU and for replaying what one recorded."""

import json
from pathlib import Path

from linkdet.verify.gpu_settings import TOOLS
from support import write_files

SOURCE = Path(__file__).with_name("faults") / "faults.cu"
# The program's argument: the tool to run it under.
FAULTS = {
    **{tool: tool for tool in TOOLS},
    "warp-race": "racecheck",
    **dict.fromkeys(("leak", "api", "assert", "clean", "exit", "abort", "no-cuda"), "memcheck"),
}
KERNELS = {
    "memcheck": "write_past_end",
    "racecheck": "race_on_shared",
    "initcheck": "read_unset",
    "synccheck": "sync_outside_mask",
}
WITH_NVCC = """
compile = "nvcc -c -g -lineinfo faults.cu"
driver = "nvcc"
link = "faults.o -o faults"
"""


def planted_line(fault):
    lines = SOURCE.read_text().splitlines()
    return next(at for at, line in enumerate(lines, 1) if line.endswith(f"planted: {fault}"))


def write_fault_cases(folder, build=WITH_NVCC, files=None):
    """Write a case for each fault, which skips every tool but its own."""
    for fault, tool in FAULTS.items():
        others = json.dumps([other for other in TOOLS if other != tool])
        spec = f"""{build}
run = "./faults {fault}"
cuda.sanitizer_skip = [{{ name = "*", tools = {others}, reason = "not its fault" }}]
"""
        write_files(
            folder / fault, {"test.toml": spec, "faults.cu": SOURCE.read_text(), **(files or {})}
        )
    return folder

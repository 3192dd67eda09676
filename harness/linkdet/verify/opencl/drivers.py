"""The OpenCL drivers that the loader would find."""

import ctypes
import os
import sys
from pathlib import Path

from linkdet.linkers.environment import clean_environment
from linkdet.system import process
from linkdet.system.folders import scratch_folder
from linkdet.system.outcome import Outcome

ADVICE = "install pocl and an OpenCL loader (Debian: apt install pocl-opencl-icd)"
LOADER = "libOpenCL.so.1"
CHILD = (sys.executable, "-I", "-S", str(Path(__file__).with_name("child.py")))


def installed_drivers() -> list[str]:
    """Each driver's library; empty without a loader."""
    try:
        ctypes.CDLL(LOADER)
    except OSError:
        return []
    vendors = Path(os.environ.get("OCL_ICD_VENDORS") or "/etc/OpenCL/vendors")
    files = [vendors] if vendors.suffix == ".icd" else sorted(vendors.glob("*.icd"))
    libraries = [os.fsdecode(file.read_bytes()).strip() for file in files if file.is_file()]
    libraries += os.environ.get("OCL_ICD_FILENAMES", "").split(":")
    # libpocl.so.2 and libpocl.so.2.10.0 are one driver.
    return list({Path(name).name.split(".so")[0]: name for name in libraries if name}.values())


def is_pocl(library: str) -> bool:
    return "pocl" in Path(library).name


def isolate(libraries: list[str], private: Path, pocl_devices: int = 1) -> dict[str, str]:
    """Return the variables that show only these drivers, and keep them from the user's caches."""
    vendors = private / "vendors"
    vendors.mkdir()
    for number, library in enumerate(libraries):
        (vendors / f"{number}.icd").write_bytes(os.fsencode(library + "\n"))
    return {
        "OCL_ICD_VENDORS": f"{vendors}/",
        # Every pocl knows its CPU device by this name.
        "POCL_DEVICES": " ".join(["pthread"] * pocl_devices),
        # Otherwise pocl 7.2 and later link in their own process, and call no linker.
        "POCL_CPU_JIT": "0",
        "POCL_CACHE_DIR": str(private / "pocl-other"),
        "XDG_CACHE_HOME": str(private / "cache"),
        "CUDA_CACHE_DISABLE": "1",
    }


def start_pocl(library: str) -> Outcome:
    """Open pocl's CPU device in a child process, which prints pocl's version."""
    with scratch_folder() as private:
        env = clean_environment() | isolate([library], private)
        return process.run(CHILD, env=env, cwd=private, timeout=60)

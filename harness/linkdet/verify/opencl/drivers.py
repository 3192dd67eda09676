"""The OpenCL drivers that the loader would find."""

import ctypes
import os
from pathlib import Path

ADVICE = "install pocl and an OpenCL loader (Debian: apt install pocl-opencl-icd)"
LOADER = "libOpenCL.so.1"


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


def select(libraries: list[str], folder: Path) -> dict[str, str]:
    """Return the variables that make the loader see these drivers and no others."""
    folder.mkdir()
    for number, library in enumerate(libraries):
        (folder / f"{number}.icd").write_bytes(os.fsencode(library + "\n"))
    return {"OCL_ICD_VENDORS": f"{folder}/"}

import pytest

from linkdet.verify.cuda.toolkit import find_toolkit
from linkdet.verify.opencl import drivers
from support import missing


@pytest.fixture(scope="session")
def toolkit():
    found = find_toolkit()
    return missing("a CUDA toolkit") if isinstance(found, str) else found


@pytest.fixture(scope="session")
def pocl():
    return next(filter(drivers.is_pocl, drivers.installed_drivers()), None) or missing("pocl")

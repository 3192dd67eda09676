"""Which instructions of a function are worth a pause."""

import re
import subprocess

import pytest

from linkdet.races.sites import race_sites, sites_in
from support import need


@pytest.mark.parametrize(
    ("code", "sites"),
    [
        pytest.param("3937 7e02 8937 c3", [4], id="a store after a comparison"),
        pytest.param("8b07 ffc0 90 90 8907 c3", [6], id="a store to what was read"),
        pytest.param("90 f00fc107 8707 c3", [1, 5], id="atomic instructions"),
        pytest.param("3937 7e03 893424 c3", [], id="a store to the stack"),
        pytest.param("3937 7e02 8b37 488d37 c3", [], id="a load and an address"),
        pytest.param("b8 f00fc107 c3", [], id="a constant that looks like an atomic"),
        pytest.param("c3 000000 b8 f00fc107", [], id="what follows padding"),
    ],
)
def test_sites(code, sites):
    assert sorted(sites_in(bytes.fromhex(code), 0x1000)) == [0x1000 + site for site in sites]


@pytest.mark.parametrize("flags", [[], ["-Wl,-z,ibtplt"], ["-fuse-ld=lld"]], ids=str)
def test_a_call_that_takes_a_lock_is_a_site(tmp_path, flags):
    source = "int puts(), pthread_mutex_lock(); int main() { puts(0); pthread_mutex_lock(0); }"
    program = tmp_path / "program"
    command = [need("cc"), "-w", "-xc", "-", *flags, "-o", program]
    subprocess.run(command, input=source, text=True, check=True)
    listing = subprocess.check_output([need("objdump"), "--disassemble=main", program], text=True)
    [main], [call] = (
        re.findall(pattern, listing, re.MULTILINE)
        for pattern in (r"^(\w+) <main>", r"^ *(\w+):.*call.*<pthread_mutex_lock")
    )
    assert race_sites(str(program), [int(main, 16)]) == {int(call, 16)}

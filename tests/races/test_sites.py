"""Which instructions of a function are worth a pause."""

import pytest

from linkdet.races.sites import sites_in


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

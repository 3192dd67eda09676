"""What a generator writes as objects reaches the linker as bitcode, archives and libraries too."""

import pytest
from elftools.elf.elffile import ELFFile

from linkdet.cases.generators import validate
from linkdet.system.errors import LinkdetError
from suite.test_generators import make, run, symbols


def exported(path, kind):
    """Each symbol of the generator in .dynsym, with what a program can tell of it."""
    with path.open("rb") as file:
        table = ELFFile(file).get_section_by_name(".dynsym")
        return sorted(
            (
                each.name,
                each["st_shndx"] == "SHN_UNDEF",
                *each["st_info"].values(),
                *each["st_other"].values(),
            )
            for each in table.iter_symbols()
            if f"{kind}_" in each.name and "_member" not in each.name
        )


def link_shared(folder, kind, linker="ld.lld-22"):
    script = "--version-script versions.map" * (kind == "versions")
    plugin = "@lto.rsp" * (folder / "lto.rsp").exists()
    run(folder, f"{linker} -shared {plugin} {script} @{kind}.rsp -o out.so")
    return exported(folder / "out.so", kind)


@pytest.mark.parametrize("arrives", ["archive", "bitcode", "archived-bitcode"])
@pytest.mark.parametrize("kind", ["calls", "names", "slots", "tls", "versions"])
def test_a_feature_exports_the_same_however_it_arrives(tmp_path, kind, arrives):
    make(tmp_path / "plain", kind, objects=3, count=12)
    files = make(tmp_path / "other", kind, objects=3, count=12, arrives=arrives)
    assert any(b"BC\xc0\xde" in data for data in files.values()) == ("bitcode" in arrives)
    assert any(name.endswith(".a") for name in files) == ("archive" in arrives)
    expected = link_shared(tmp_path / "plain", kind)
    assert len(expected) > 3
    assert link_shared(tmp_path / "other", kind) == expected


def test_bitcode_keeps_groups_and_common_symbols_and_links_through_the_plugin(tmp_path):
    make(tmp_path, "rivals", objects=3, count=30, arrives="bitcode")
    text = run(tmp_path, "clang -w -S -emit-llvm -x ir rivals-02.o -o -")
    assert all(word in text for word in ("comdat any", "common global", "define weak "))
    assert len(link_shared(tmp_path, "rivals", "ld.bfd")) == 30


def test_twins_in_bitcode_still_fold(tmp_path):
    make(tmp_path, "twins", objects=3, count=10, data=0.0, calling=0.0, arrives="bitcode")
    run(tmp_path, "ld.lld-22 --icf=all @twins.rsp -o out")
    addresses = dict(symbols(tmp_path / "out"))
    assert all(addresses[f"twins_1_{each}"] == addresses[f"twins_2_{each}"] for each in range(10))


def test_the_users_of_a_library_need_its_versions_and_copies(tmp_path):
    make(tmp_path, "versions", objects=2, count=12, arrives="library")
    make(tmp_path, "rivals", objects=2, count=30, arrives="library")
    inputs = "--version-script versions.map @versions-library.rsp @rivals-library.rsp"
    run(tmp_path, f"ld -shared {inputs} -o lib.so")
    run(tmp_path, "ld @versions.rsp @rivals.rsp @rivals-direct.rsp lib.so -o out")
    relocations = run(tmp_path, "readelf -Wr out")
    assert relocations.count("versions_api0_1@VERSIONS_") >= 2
    assert "_COPY" in relocations


def test_the_seed_alone_decides_the_bitcode(tmp_path):
    keys = {"objects": 2, "count": 10, "arrives": "archived-bitcode"}
    assert make(tmp_path / "one", "literals", **keys) == make(tmp_path / "é 2", "literals", **keys)


def test_an_arrival_that_a_generator_lacks_is_refused():
    with pytest.raises(LinkdetError, match="`arrives` must be one of object"):
        validate({"kind": "circles", "arrives": "bitcode"})

"""Each generator writes valid inputs, the same ones every time, with the ties that it promises."""

import re
import subprocess
from collections import Counter

import pytest
from elftools.elf.elffile import ELFFile
from elftools.elf.hash import ELFHashTable, GNUHashTable

from linkdet.cases.generators import KINDS, generate, validate
from linkdet.system.errors import CaseSkipped, LinkdetError
from support import need

ELF_MACHINES = ("x86_64", "i686", "aarch64", "arm", "riscv64", "riscv32", "powerpc64le", "s390x")
COFF = "lld-link-22 /dll /noentry /out:out.dll"
MACHO = "ld64.lld-22 -dylib -platform_version macos 11.0 11.0 -o out.dylib -arch"
FAR = "--section-start=.text=0x400000 --section-start=.far=0x20000000"
LINKS = {
    **{("elf", machine): "ld.lld-22 -shared -o out.so" for machine in ELF_MACHINES},
    ("coff", "x86_64"): COFF,
    ("coff", "aarch64"): COFF,
    ("mingw", "x86_64"): "ld.lld-22 -m i386pep --shared -e _start -o out.dll",
    ("macho", "x86_64"): f"{MACHO} x86_64",
    ("macho", "aarch64"): f"{MACHO} arm64",
    ("wasm", "wasm32"): "wasm-ld-22 -o out.wasm",
}


def run(folder, command):
    tool, *arguments = command.split()
    done = subprocess.run([need(tool), *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def make(folder, kind, machine="x86_64", format="elf", **keys):
    need("clang")
    folder.mkdir(exist_ok=True)
    generate({"kind": kind, **keys}, folder, machine, format)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def symbols(path, table=".symtab"):
    with path.open("rb") as file:
        section = ELFFile(file).get_section_by_name(table)
        return [(symbol.name, symbol["st_value"]) for symbol in section.iter_symbols()]


def contents(path):
    """Return the bytes of each generated symbol that has a section of its own."""
    with path.open("rb") as file:
        sections = ELFFile(file).iter_sections()
        own = (s for s in sections if ".rivals_" in s.name and s["sh_type"] != "SHT_RELA")
        return {s.name.rpartition(".")[2]: s.data() for s in own}


@pytest.mark.parametrize(("format", "machine"), LINKS)
@pytest.mark.slow
def test_all_generators_link_together(tmp_path, format, machine):
    kinds = [kind for kind in KINDS if KINDS[kind].supports(machine, format)]
    kinds = [kind for kind in kinds if kind != "circles" or machine == "x86_64"]
    for kind in kinds:
        smallest = {"libraries": 1} if kind in ("archives", "imports") else {}
        make(tmp_path, kind, machine, format, objects=2, count=12, ties=0.4, **smallest)
    inputs = [f"@{kind}.rsp" for kind in kinds if kind != "imports" or format in ("elf", "macho")]
    if format == "elf":
        inputs.append("--version-script versions.map")
    if format == "macho":
        inputs.append("@imports-lib0.rsp stubs-lib0.tbd stubs-lib1.tbd libSystem.tbd")
    run(tmp_path, " ".join([LINKS[format, machine], *inputs]))
    assert next(tmp_path.glob("out.*")).stat().st_size > 0


@pytest.mark.parametrize("kind", KINDS)
def test_the_seed_alone_decides_the_bytes(tmp_path, kind):
    keys = {"objects": 2, "count": 20, "machine": "aarch64" if kind == "errata" else "x86_64"}
    keys["ties"] = 0.3
    if kind == "stubs":
        keys["format"] = "macho"
    if kind == "program":
        keys["flags"] = ["-g"]
    first = make(tmp_path / "first", kind, seed=1, **keys)
    assert make(tmp_path / "café au lait", kind, seed=1, **keys) == first
    assert make(tmp_path / "other", kind, seed=2, **keys) != first


def test_ties_add_to_what_the_seed_gives(tmp_path):
    plain, tied = tmp_path / "plain", tmp_path / "tied"
    make(plain, "rivals", objects=2, count=40, bindings=["weak"])
    make(tied, "rivals", objects=2, count=40, bindings=["weak"], ties=0.5)
    before, after = (contents(folder / "rivals-02.o") for folder in (plain, tied))
    assert before.items() < after.items()
    copies = [name for name in after if name.endswith("_copy")]
    assert copies and all(after[name] == after[name.removesuffix("_copy")] for name in copies)


def test_ties_share_addresses_and_names(tmp_path):
    make(tmp_path, "calls", objects=3, count=40, unwind=True, ties=0.5)
    run(tmp_path, "ld.lld-22 --gc-sections @calls.rsp -o out")
    found = symbols(tmp_path / "out")
    assert Counter(name for name, _ in found)["tie_1"] > 1
    assert max(Counter(address for name, address in found if "calls_" in name).values()) >= 4
    ranges = re.findall(r"pc=(\w+)\.\.(\w+)", run(tmp_path, "readelf -wf calls-02.o"))
    assert any(start == end for start, end in ranges)


def test_wrappers_differ_only_in_their_callees(tmp_path):
    make(tmp_path, "twins", objects=1, count=30, calling=1.0, data=0.0, wrappers=True)
    with (tmp_path / "twins-01.o").open("rb") as file:
        code = [
            s.data() for s in ELFFile(file).iter_sections() if s.name.startswith(".text.twins_0")
        ]
    assert (len(code), len(set(code))) == (30, 1)


def test_two_tables_of_one_kind_link_together(tmp_path):
    for name in ("left", "right"):
        make(tmp_path, "calls", name=name, objects=2, count=10)
    run(tmp_path, "ld @left.rsp @right.rsp -o out")
    prefixes = {name.partition("_")[0] for name, _ in symbols(tmp_path / "out")}
    assert {"left", "right"} <= prefixes


@pytest.mark.parametrize("binding", ["weak", "comdat", "unique", "linkonce"])
def test_the_winner_among_rivals_shows_in_its_bytes(tmp_path, binding):
    make(tmp_path, "rivals", objects=2, count=60, bindings=[binding])
    first, second = (contents(tmp_path / f"rivals-0{number}.o") for number in (1, 2))
    contested = first.keys() & second.keys() - {"rivals_root", "rivals_table"}
    assert len(contested) > 20
    assert all(first[name] != second[name] for name in contested)


def test_twins_fold_to_one_copy(tmp_path):
    make(tmp_path, "twins", objects=4, count=50, data=0.0)
    run(tmp_path, "ld.lld-22 --icf=all @twins.rsp -o out")
    twins = [item for item in symbols(tmp_path / "out") if item[0].count("_") == 2]
    addresses = Counter(address for name, address in twins if name.startswith("twins"))
    assert list(addresses.values()) == [4] * 50


@pytest.mark.parametrize("hash_of", [GNUHashTable.gnu_hash, ELFHashTable.elf_hash])
def test_names_collide_in_both_hash_tables(tmp_path, hash_of):
    make(tmp_path, "names", objects=2, count=160)
    run(tmp_path, "ld -shared @names.rsp -o out.so")
    hashes = Counter(hash_of(name) for name, _ in symbols(tmp_path / "out.so"))
    assert max(hashes.values()) == 64


def test_versions_export_and_import_one_name_several_times(tmp_path):
    make(tmp_path, "versions", objects=1, count=16, users=3)
    run(tmp_path, "ld -shared --version-script versions.map @versions.rsp -o out.so")
    names = Counter(name for name, _ in symbols(tmp_path / "out.so", ".dynsym"))
    assert min(count for name, count in names.items() if "_api" in name) >= 2
    run(tmp_path, "ld @versions-users.rsp out.so -o out")
    assert max(Counter(name for name, _ in symbols(tmp_path / "out", ".dynsym")).values()) >= 2


@pytest.mark.parametrize(
    ("kind", "machine", "option", "mark"),
    [
        ("errata", "aarch64", "--fix-cortex-a53-843419", "CortexA53843419"),
        ("errata", "arm", "--fix-cortex-a8", "CortexA8657417"),
        ("branches", "aarch64", FAR, "Thunk"),
        ("branches", "arm", FAR, "Thunk"),
    ],
)
def test_the_linker_has_to_add_code(tmp_path, kind, machine, option, mark):
    make(tmp_path, kind, machine, objects=2, count=12)
    run(tmp_path, f"ld.lld-22 {option} @{kind}.rsp -o out")
    assert sum(mark in name for name, _ in symbols(tmp_path / "out")) >= 4


def test_libraries_in_a_circle_use_the_programs_symbols(tmp_path):
    make(tmp_path, "circles", objects=3, count=40, libraries=3)
    run(tmp_path, "ld -pie --as-needed @circles.rsp @circles-libs.rsp -o out")
    exported = [name for name, value in symbols(tmp_path / "out", ".dynsym") if value]
    assert sum(name.startswith("circles_") for name in exported) >= 5
    needed = run(tmp_path, "readelf -d out")
    assert ("libcircles0" in needed, "libcircles2" in needed) == (True, False)


def test_riscv_attributes_differ_and_are_merged(tmp_path):
    make(tmp_path, "notes", "riscv64", objects=4, count=1)
    run(tmp_path, "ld.lld-22 @notes.rsp -o out")
    names = ("out", "notes-01.o", "notes-02.o")
    assert len({run(tmp_path, f"readelf -A {name}") for name in names}) == 3


def test_a_crowd_overflows_the_section_count(tmp_path):
    make(tmp_path, "crowds", objects=1, count=65300)
    with (tmp_path / "crowds-01.o").open("rb") as file:
        assert ELFFile(file)["e_shnum"] == 0


def test_direct_imports_need_copies(tmp_path):
    make(tmp_path, "imports", objects=2, count=20, libraries=1, direct=True)
    run(tmp_path, "ld -shared @imports-lib0.rsp -o lib.so")
    run(tmp_path, "ld @imports.rsp lib.so -o out")
    assert run(tmp_path, "readelf -Wr out").count("_COPY") >= 10


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({}, "`kind` is missing; choose from archives"),
        ({"kind": ["twins"]}, "`kind` cannot be"),
        ({"kind": "twins", "cuont": 3}, "no key `cuont`; it takes .*count"),
        ({"kind": "twins", "count": "many"}, "Expected `int`.*`count`"),
        ({"kind": "twins", "count": 0}, "`count`"),
        ({"kind": "calls", "dead": float("nan")}, "`dead`"),
        ({"kind": "twins", "name": "../up"}, "`name`"),
        ({"kind": "rivals", "bindings": []}, "`bindings`"),
        ({"kind": "twins", "objects": 2000, "count": 200_000}, "over the limit"),
        ({"kind": "branches", "objects": 2000, "gap_kib": 65536}, "over the limit"),
    ],
)
def test_a_bad_table_is_refused_by_key(table, message):
    with pytest.raises(LinkdetError, match=message):
        validate(table)


def test_a_format_that_the_generator_lacks_is_an_error(tmp_path):
    with pytest.raises(LinkdetError, match="cannot write coff inputs"):
        generate({"kind": "tls"}, tmp_path, "x86_64", "coff")


def test_without_clang_only_foreign_inputs_are_skipped(tmp_path, monkeypatch):
    (tmp_path / "as").symlink_to(need("as"))
    monkeypatch.setenv("PATH", str(tmp_path))
    generate({"kind": "calls", "objects": 1}, tmp_path, "x86_64", "elf")
    assert (tmp_path / "calls-01.o").exists()
    with pytest.raises(CaseSkipped, match="clang is not installed"):
        generate({"kind": "calls"}, tmp_path, "arm", "elf")

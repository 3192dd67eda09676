"""`linkdet import`, on reproducers that real linkers wrote and on damaged ones."""

import gzip
import io
import shutil
import tarfile

import pytest
import zstandard

from capture.capturing import (
    cases_in,
    files_read,
    folder_with_ld,
    project,
    replay,
    shell,
    spec_of,
)
from support import linkdet, need, write_files

LINK = """cc -c main.c; mkdir 'a b'; cc -c answer.c -o 'a b/answer.o'; ar rcT thin.a 'a b/answer.o'
echo '{{ global: main; }};' > versions.map
cc {use} main.o thin.a -Wl,--version-script=versions.map,-rpath,$PWD,-rpath,'$ORIGIN/x' \
  -Wl,-Map=$PWD/app.map,{option} -o app"""
FILE, SYMLINK, HARD_LINK = tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE


def import_(reproducer, *options):
    return linkdet("import", reproducer, "--out", reproducer.parent / "cases", *options)


def imported(reproducer):
    done = import_(reproducer)
    assert done.returncode == 0, done.stderr
    (case,) = cases_in(reproducer.parent / "cases").values()
    return case


def refusal(reproducer, *options):
    done = import_(reproducer, *options)
    assert done.returncode == 2
    assert not (reproducer.parent / "cases").exists()
    return done.stderr


def output_of(case, linker, name="app"):
    return (replay(case, linker) / spec_of(case)["cwd"] / name).read_bytes()


def assert_reads_only_its_own_files(case):
    for linker in ("ld.bfd", "ld.gold", "ld.lld-22"):
        files, copy = files_read(case, linker)
        assert "libc.so.6" in {file.name for file in files}
        assert [file for file in files if not file.is_relative_to(copy)] == []


def tar_of(path, *members):
    with tarfile.open(path, "w") as archive:
        for name, kind, content in members:
            member = tarfile.TarInfo(name)
            member.type = kind
            if kind == FILE:
                member.size = len(content)
            else:
                member.linkname = content
            archive.addfile(member, io.BytesIO(content.encode()))
    return path


@pytest.mark.parametrize(
    ("linker", "option", "kind"),
    [
        ("ld.lld", "--reproduce=app.repro.tar", "lld"),
        ("ld.lld-22", "--reproduce=app.repro.tar", "lld"),
        ("mold", "--repro", "mold"),
        ("mold-2.40.4", "--repro", "mold"),
    ],
)
def test_a_real_tar_gives_the_same_output_and_runs_under_any_linker(tmp_path, linker, option, kind):
    tree = project(tmp_path)
    shell(LINK.format(use=folder_with_ld(tmp_path, linker), option=option), tree)
    reproducer = (tree / "app.repro.tar").rename(tmp_path / "reproducer.tar")
    original = (tree / "app").read_bytes() if (tree / "app").exists() else None
    if original is None:  # newer mold writes the reproducer in place of the output
        shell(f"cd {tree}; rm -r 'a b'", tree)
        shell(LINK.format(use=f"-B{tmp_path}/use-{linker}", option="--no-undefined"), tree)
        original = (tree / "app").read_bytes()
    shutil.rmtree(tree)
    case = imported(reproducer)
    assert spec_of(case)["captured_from"] == kind
    assert output_of(case, linker) == original
    assert_reads_only_its_own_files(case)


@pytest.mark.parametrize(
    ("linker", "target", "line", "kind"),
    [
        (
            "lld-link-22",
            "x86_64-windows-msvc",
            "/entry:start /subsystem:console /Brepro /out:app /reproduce:../x.tar",
            "lld-link",
        ),
        (
            "ld64.lld-22",
            "arm64-macos11",
            "-arch arm64 -platform_version macos 11 11 -e _start -o app --reproduce ../x.tar",
            "ld64.lld",
        ),
        ("wasm-ld-22", "wasm32", "-e start -o app --reproduce=../x.tar", "wasm-ld"),
    ],
)
def test_the_other_flavours_of_lld(tmp_path, linker, target, line, kind):
    tree = project(tmp_path)
    shell(f"{need('clang')} --target={target} -c start.c answer.c", tree)
    shell(f"{need(linker)} start.o answer.o {line}", tree)
    original = (tree / "app").read_bytes()
    shutil.rmtree(tree)
    case = imported(tmp_path / "x.tar")
    assert spec_of(case)["captured_from"] == kind
    assert output_of(case, linker) == original


@pytest.mark.parametrize("scripts", [".", "scripts", "../scripts"])
def test_the_relative_names_in_a_script_tell_where_lld_ran(tmp_path, scripts):
    tree = project(tmp_path)
    sections = f".text : {{ answer.o(.text) *(.text) }} INCLUDE {scripts}/more.ld"
    files = {"main.ld": f"SECTIONS {{ {sections} }}", "more.ld": ".data : { *(.data) }"}
    write_files(tree / scripts, files)
    link = f"{need('ld.lld-22')} -e start -T {scripts}/main.ld start.o answer.o -o app"
    shell(f"cc -c start.c answer.c; {link} --reproduce=../x.tar", tree)
    original = (tree / "app").read_bytes()
    shutil.rmtree(tree)
    assert output_of(imported(tmp_path / "x.tar"), "ld.lld-22") == original


@pytest.fixture
def small(tmp_path):
    """An unpacked lld reproducer."""
    tree = project(tmp_path)
    shell("cc -c answer.c; ld.lld -e answer answer.o -o app --reproduce=small.tar", tree)
    shell("tar xf tree/small.tar", tmp_path)
    return tmp_path / "small"


def add_words(reproducer, words):
    with (reproducer / "response.txt").open("a") as file:
        file.write(words + "\n")


def test_compressed_unpacked_and_resaved_reproducers_are_alike(tmp_path, small):
    for compress in (gzip.compress, zstandard.compress):
        (tmp_path / "packed").write_bytes(compress((tmp_path / "tree/small.tar").read_bytes()))
        assert import_(tmp_path / "packed").returncode == 0
    text = (small / "response.txt").read_text()
    (small / "response.txt").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert import_(small).returncode == 0
    for case in (cases := cases_in(tmp_path / "cases")).values():
        assert output_of(case, "ld.lld") == (tmp_path / "tree/app").read_bytes()
    assert len(cases) == 3


@pytest.mark.parametrize(
    "ending",
    [
        'exec "$@" \\\n  -e \\\n  answer \\\n  $D/my dir/answer.o \\\n  -o $OUT \\\n'
        "  -rpath=\\$ORIGIN/a\\ b",
        'exec "${L[@]}" \\\n  -o $OUT \\\n  @$RSP_0 \\\n  -rpath=\\$ORIGIN/a\\ b\\\n  "$@"',
    ],
)
def test_wilds_script_is_read_and_never_run(tmp_path, ending):
    files = {
        "0/run-with": f"#!/bin/sh\ntouch {tmp_path}/ran\n{ending}\n# Original output file: /b/app",
        "0/at-0.txt": "\n-e\nanswer\n$D/my dir/answer.o",
    }
    base = write_files(tmp_path / "saved", files)
    shell(
        f"mkdir '{base}/0/my dir'; cc -c answer.c -o '{base}/0/my dir/answer.o'", project(tmp_path)
    )
    case = imported(base)
    assert spec_of(case)["captured_from"] == "wild"
    assert spec_of(case)["link"].endswith("'-rpath=$ORIGIN/a b'")
    assert output_of(case, "ld.bfd").startswith(b"\x7fELF")
    assert not (tmp_path / "ran").exists()


def test_a_reproducers_plugins_and_programs_are_dropped(small):
    write_files(small, {"evil.so": "code"})
    add_words(small, "-plugin evil.so\n--error-handling-script=/bin/sh")
    add_words(small, "--error-h=sh -mllvm -load=evil.so")
    done = import_(small)
    assert "`-plugin evil.so`, which runs code" in done.stderr
    case = small.parent / "cases" / "app"
    assert not any(word in spec_of(case)["link"] for word in ("-plugin", "-error", "-load"))
    assert not list(case.rglob("evil.so"))


def test_gcc_lto_is_refused_with_the_reason(tmp_path):
    shell("gcc -flto -fuse-ld=mold -Wl,--repro main.c answer.c -o ../app", project(tmp_path))
    assert "GCC's LTO" in refusal(tmp_path / "app.repro.tar")


def test_a_reproducers_outputs_stay_inside_the_case(tmp_path, small):
    climbing = "../" * 20 + f"{tmp_path}/two"
    add_words(small, f"-Map={tmp_path}/one --dependency-file={climbing} -o {tmp_path}/three")
    copy = replay(imported(small), "ld.lld")
    for name in ("one", "two", "three"):
        assert not (tmp_path / name).exists()
        assert len(list(copy.rglob(name))) == 1


@pytest.mark.parametrize("word", ["{}/tree/main.c", "@{}/tree/main.c", "link.o", "-lm"])
def test_a_reproducer_cannot_name_this_machines_files(tmp_path, small, word):
    (small / "link.o").symlink_to(tmp_path / "tree/main.c")
    add_words(small, word.format(tmp_path))
    assert "does not hold" in refusal(small)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([("../../../escaped", FILE, "x")], "leads out"),
        ([("{}/escaped", FILE, "x")], "leads out"),
        ([("x/l", SYMLINK, "{}"), ("x/l/escaped", FILE, "x")], "leads out"),
        ([("x/l", SYMLINK, "../../..")], "leads out"),
        ([("x/a", SYMLINK, ".."), ("x/a/b", SYMLINK, ".."), ("b/escaped", FILE, "x")], "behind"),
        ([("x/h", HARD_LINK, "{}/reproducer.tar")], "hard link"),
        ([("x/pipe", tarfile.FIFOTYPE, "")], "device or a pipe"),
        ([("x/" + "n" * 2_000_000, FILE, "")], "not a whole tar file"),
        ([("x/readme", FILE, "x")], "no response.txt"),
        ([("x/response.txt", FILE, "")], "names no input"),
        ([("x/response.txt", FILE, "@response.txt")], "includes itself"),
        ([("x/run-with", FILE, "#!/bin/sh\n")], "no `exec` line"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_members_are_refused(tmp_path, members, message):
    filled = [(name.format(tmp_path), kind, text.format(tmp_path)) for name, kind, text in members]
    assert message in refusal(tar_of(tmp_path / "reproducer.tar", *filled))
    assert [path.name for path in tmp_path.iterdir()] == ["reproducer.tar"]


def test_the_size_limit_is_checked_before_anything_is_unpacked(tmp_path, small):
    header = tarfile.TarInfo("x/huge")
    header.size = 5 << 30
    (tmp_path / "huge.tgz").write_bytes(gzip.compress(header.tobuf()))
    assert "more than 4,294,967,296 bytes" in refusal(tmp_path / "huge.tgz")
    assert "--max-size" in refusal(small, "--max-size", "1K")
    assert import_(small, "--max-size", "1M").returncode == 0


@pytest.mark.parametrize("damage", ["text", "empty", "cut", "cut-gzip", "cut-zstd"])
def test_damaged_files_get_a_message(tmp_path, small, damage):
    whole = (tmp_path / "tree/small.tar").read_bytes()
    damaged = {"text": b"hello", "empty": b"", "cut": whole[:3000]}
    damaged |= {"cut-gzip": gzip.compress(whole)[:300], "cut-zstd": zstandard.compress(whole)[:300]}
    (tmp_path / "bad").write_bytes(damaged[damage])
    assert "not a whole tar file" in refusal(tmp_path / "bad")

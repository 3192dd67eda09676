"""Each form in which git and diff print a change is read rightly, or is said not to be."""

import os
import shutil
import subprocess

import pytest

from linkdet.binary.line_tables import SourceFile
from linkdet.reach.changes import module_changes
from linkdet.reach.diff import ChangedFile, parse_diff
from linkdet.reach.paths import place
from support import need, write_files

MAIN = "int idle(int x) {\n  x++;\n  x += 1;\n  x++;\n  return x;\n}\nint main() { return 0; }\n"
OLD = {
    "src/main.c": MAIN,
    "src/LICENSE.c": "int terms(void) {\n  return 1;\n}\n",
    "src/table.txt": "int row(void) {\n  return 1;\n}\n",
    "src/grown.c": "int first(void) { return 1; }\n",
    "src/before.c": "// one\n// two\n// three\n// four\nint moved(void) {\n  return 1;\n}\n",
    "src/arm.c": MAIN.replace("idle", "arm"),
    "tests/main.c": MAIN.replace("idle", "test"),
    "main.c": MAIN.replace("idle", "sample"),
    "docs/x.md": "1;\n",
    "docs/logo.png": "\x001;",
    # A submodule of the linker, and one of its tests that is called as the repository is.
    "zlib/z.c": "int inflate(void) {\n  return 1;\n}\n",
    "ld/t.c": "int t(void) {\n  return 1;\n}\n",
}
BUILT = "src/main.c src/LICENSE.c src/grown.c src/after.c src/added.c zlib/z.c -xc src/table.txt"
MESSAGE = "Change\n\n@@ is odd\n@@ -1 +1 @@\n--- x\n+++ y\nOnly in src: main.c\n"
INNOCENT = "docs tests main.c src/arm.c ld"
IDLE = {"idle"}


def shell(folder, command):
    identity = {f"GIT_{who}_{x}": "t" for who in ("AUTHOR", "COMMITTER") for x in ("NAME", "EMAIL")}
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **identity}
    done = subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True)
    assert done.returncode in (0, 1), done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """Beside it are the trees `old` and `new`, and a linker whose sources are not to be found."""
    need("git"), need("diff")
    folder = write_files(tmp_path_factory.mktemp("forms") / "ld", OLD)
    commit = "for d in zlib ld .; do (cd $d; git init; git add -A; git commit -F {}/why); done"
    (folder.parent / "why").write_text(MESSAGE)
    shell(folder, f"cp -r . ../old; {commit.format(folder.parent)}; git tag old")
    new = {name: text.replace("1;", "2;") for name, text in OLD.items()}
    new["src/grown.c"] = OLD["src/grown.c"] + "int second(void) { return 2; }\n"
    new |= {"src/after.c": new.pop("src/before.c"), "src/added.c": "int added() { return 3; }\n"}
    (write_files(folder, new) / "src/before.c").unlink()
    shell(
        folder, f"{commit.format(folder.parent)}; cp -r . ../new; rm -rf ../new/.git ../new/*/.git"
    )
    shell(folder, f"gcc -g {BUILT} -o linker")
    shell(
        folder, f"gcc -gdwarf-4 -ffile-prefix-map={folder}=/gone {BUILT} -o ../far; cp ../far near"
    )
    return folder


def outcome(linker, diff):
    """The changed functions, or else why they are not known."""
    try:
        changes = module_changes(str(linker), parse_diff(diff))
    except ValueError as refusal:
        return str(refusal)
    return (
        changes.trouble
        or "\n".join(changes.doubts)
        or {each.function for each in changes.functions}
    )


def assert_outcome(found, expected):
    assert found == expected or (isinstance(expected, str) and expected in found)


EVERYTHING = {"idle", "terms", "row", "second", "moved", "added", "inflate"}
ONE = "old HEAD -- src/main.c"
FORMS = {
    "git diff --submodule=diff old HEAD": EVERYTHING,
    "cd ..; diff -ruN old new": EVERYTHING,
    "diff -ruN ../old $PWD/../new": EVERYTHING,
    "cd ..; git diff --no-index old/src new/src": EVERYTHING - {"inflate"},
    f"git diff --color {ONE}": IDLE,
    f"git diff -U0 --no-prefix {ONE}": IDLE,
    f"git diff --src-prefix=before/ --dst-prefix=after/it/ {ONE}": IDLE,
    "git -c diff.mnemonicPrefix diff old -- src/main.c": IDLE,
    f"git diff --relative=src {ONE}": IDLE,
    f"git diff --stat -p {ONE} | sed 's/$/\\r/'": IDLE,
    "git format-patch --stdout old -- src/main.c": IDLE,
    "git format-patch --stdout --no-stat old -- src/main.c": IDLE,
    "git show HEAD -- src/main.c": IDLE,
    "diff -u $PWD/../old/src/main.c $PWD/src/main.c": IDLE,
    "git diff old HEAD -- zlib": "submodule",
    "git diff --submodule=log old HEAD -- zlib": "submodule",
    f"echo '*.c -diff' > ../marks; git -c core.attributesFile=../marks diff {ONE}": "--text",
    f"git -c core.attributesFile=../marks diff --binary {ONE}": "--text",
    f"git diff -R {ONE}": "reversed",
    "git diff HEAD old -- src/added.c": "reversed",
    "git diff HEAD old -- src/before.c src/after.c": "reversed",
    "cd ..; diff -ru old new": "diff -ruN",
    "cd ..; diff -rq old new": "shows none",
    f"git diff --word-diff {ONE}": "diff of words",
    f"git diff --word-diff=porcelain {ONE}": "diff of words",
    f"git diff --color-words -U0 {ONE}": "diff of words",
    "cd ..; diff -rc old new": "context diff",
    "cd ..; diff -r old new": "part of no hunk",
    "git show $(git commit-tree HEAD: -p old -p $(git commit-tree old: -m x) -m x)": "combined",
    f"git diff --stat {ONE}": "no hunks",
    f"git diff --name-only {ONE}": "no hunks",
    f"git diff --raw {ONE}": "no hunks",
    "git diff old HEAD -- docs tests src/arm.c": set(),
    "git diff -R old HEAD -- docs tests src/arm.c": set(),
}
# Only the text of the sources can tell.
FORMS_WITH_SOURCES = {
    f"git diff old HEAD -- {INNOCENT}": set(),
    f"git diff HEAD old -- {INNOCENT}": set(),
    "git diff -R HEAD old -- src/main.c": IDLE,
    f"git diff --src-prefix=x/ --dst-prefix=x/ {ONE}": IDLE,
    "git diff HEAD old -- src/main.c": "reversed",
    "git diff HEAD old -- src/grown.c": "reversed",
    "git diff -U0 HEAD old -- src/grown.c": "reversed",
    f"git diff -U0 {ONE} | sed 's/^@@.*/@@ -70 +70 @@/'": "does not have the diff's new lines",
}
# The same without a repository's names, which is in doubt if the sources are not there.
FORMS_WITHOUT_NAMES = [
    "cd ../new; cp ../old/src/main.c src/main.c~; diff -u $PWD/src/main.c~ $PWD/src/main.c;"
    " rm src/main.c~",
    "diff -u /dev/null ../new/src/added.c",
    "diff -u --label before --label after ../old/src/main.c src/main.c",
]


@pytest.mark.parametrize("command", FORMS)
def test_a_form_gives_the_same_with_and_without_the_sources(repository, command):
    (repository.parent / "marks").write_text("*.c -diff\n")
    diff = shell(repository, command)
    assert diff
    for linker in ("linker", "../far"):
        assert_outcome(outcome((repository / linker).resolve(), diff), FORMS[command])


@pytest.mark.parametrize("command", FORMS_WITH_SOURCES)
def test_the_sources_tell_which_file_and_which_side(repository, command):
    diff = shell(repository, command)
    assert diff
    for linker in ("linker", "near"):
        assert_outcome(outcome(repository / linker, diff), FORMS_WITH_SOURCES[command])


@pytest.mark.parametrize("command", FORMS_WITHOUT_NAMES)
def test_a_file_under_another_name_is_found_by_its_text(repository, command):
    diff = shell(repository, command)
    assert outcome(repository / "linker", diff) in (IDLE, {"added"})
    assert "its path is not in the debug information" in outcome(repository.parent / "far", diff)


def test_a_linker_that_was_not_rebuilt_is_told_by_its_checksums(repository, tmp_path):
    diff, source = shell(repository, f"git diff {ONE}"), tmp_path / "src/main.c"
    for name in ("old", "new"):
        shutil.copytree(repository.parent / name / "src", source.parent, dirs_exist_ok=True)
        shell(tmp_path, f"{need('clang')} -gdwarf-5 src/main.c -o {name}")
    assert "another version" in outcome(tmp_path / "old", diff)
    source.write_text(MAIN)
    assert outcome(tmp_path / "new", diff) == IDLE


@pytest.mark.parametrize("compiler", ["gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-5"])
def test_split_dwarf_must_be_there_and_of_this_build(repository, tmp_path, compiler):
    def build(source):
        write_files(tmp_path, {"src/main.c": source})
        shell(tmp_path, f"{compiler} -gsplit-dwarf -c src/main.c")

    need(compiler.split()[0])
    diff = shell(repository, f"git diff {ONE}")
    build(MAIN.replace("int x", "long x"))
    (tmp_path / "main.dwo").rename(tmp_path / "stale")
    build(MAIN.replace("1;", "2;"))
    shell(tmp_path, "gcc main.o -o linker")
    assert outcome(tmp_path / "linker", diff) == IDLE
    (tmp_path / "stale").replace(tmp_path / "main.dwo")
    assert "main.dwo" in outcome(tmp_path / "linker", diff)
    (tmp_path / "main.dwo").unlink()
    assert "main.dwo" in outcome(tmp_path / "linker", diff)
    assert outcome(tmp_path / "linker", shell(repository, "git diff old HEAD -- docs")) == set()


def test_paths_match_by_whole_names_at_their_ends():
    compiled = [
        "/build/qld/src/lib.rs",
        "/build/qld/tools/dump/src/lib.rs",
        "/build/qld/mysrc/main.rs",
        "/cargo/registry/src/index/memmap2-0.9.1/src/unix.rs",
        "/rustc/0123/library/core/src/fmt.rs",
        "../gold/layout.cc",
    ]
    changed = ["src/lib.rs", "src/main.rs", "src/unix.rs", "src/fmt.rs", "gold/layout.cc"]
    diff = dict.fromkeys(changed, ChangedFile({1}))
    assert place(diff, dict.fromkeys(compiled, SourceFile([])), "/bin/qld") == (
        {"/build/qld/src/lib.rs": "src/lib.rs", "../gold/layout.cc": "gold/layout.cc"},
        [],
    )

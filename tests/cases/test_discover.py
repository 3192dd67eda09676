"""No case is lost in silence, and nothing else is taken for one."""

import os

import msgspec
import pytest

from linkdet.cases.discover import discover
from linkdet.report.load import error_report
from linkdet.system.errors import LinkdetError
from support import write_files

SPEC = 'link = "a.o -o out"\n'


def tree(top, *folders):
    return write_files(top, {f"{folder}/test.toml": SPEC for folder in folders})


def names(*folders, only=()):
    cases, warnings = discover(folders, only)
    assert not warnings
    return [case.name for case in cases]


def test_a_deeper_case_is_named_by_its_path(tmp_path):
    tree(tmp_path, "a", "a/inner", "a/root", "x/same", "y/z/same")
    assert names(tmp_path) == ["a", "a/inner", "a/root", "x/same", "y/z/same"]
    assert names(tmp_path / "a") == ["a", "a/inner", "a/root"]
    assert names(tmp_path, only=["y/*"]) == ["y/z/same"]
    assert names(tmp_path, only=["same"]) == ["x/same", "y/z/same"]


def test_a_case_that_is_reached_twice_runs_once(tmp_path):
    tree(tmp_path, "top/group/a", "top/deep/er/b", "elsewhere/c")
    top = tmp_path / "top"
    for link, end in {"near": "deep/er/b", "more": "../elsewhere", "up": "..", "loop": "."}.items():
        (top / link).symlink_to(end)
    assert names(top, top / "group") == ["a", "b", "more/c"]


def test_inputs_and_what_linkdet_wrote_are_no_cases(tmp_path):
    top = tree(tmp_path / "top", "a", "saved/root/src", ".linkdet-1/0", "env/lib/fixtures/b")
    tree(top, "out/findings/a-1/case", "out/cases/hunted", "mine/findings/c")
    report = msgspec.json.encode(error_report("unfinished"))
    saved = SPEC + 'cwd = "root/src"'
    write_files(top, {"saved/test.toml": saved, "env/pyvenv.cfg": "", "out/report.json": report})
    write_files(top, {"mine/report.json": "{}", "Cargo.toml": "[package]"})
    (top / "a/shared").symlink_to(tree(tmp_path / "other", "."))
    (top / "a/absent.so").symlink_to("nowhere")
    assert names(top) == ["a", "mine/findings/c", "saved"]
    assert names(top / "out/cases") == ["hunted"]


@pytest.mark.parametrize("name", ["b/Test.toml", "b/tests.toml", "b.toml", "a/b/TEST.TOML"])
def test_a_misnamed_file_is_an_error(tmp_path, name):
    write_files(tree(tmp_path, "a"), {name: SPEC})
    with pytest.raises(LinkdetError, match=f"{name} would not run"):
        discover([tmp_path])


def test_a_second_file_in_a_case_is_a_warning(tmp_path):
    write_files(tree(tmp_path, "a"), {"a/second.toml": SPEC})
    assert "second.toml would not run" in discover([tmp_path])[1][0]


@pytest.mark.parametrize(
    ("link", "end"),
    [("b", "gone"), ("b", "b"), ("group/b", "gone"), ("empty/test.toml", "gone")],
)
def test_a_link_that_leads_nowhere_is_an_error(tmp_path, link, end):
    (tree(tmp_path, "group/a") / "empty").mkdir()
    (tmp_path / link).symlink_to(end)
    with pytest.raises(LinkdetError, match=link):
        discover([tmp_path])


@pytest.mark.parametrize("mode", [0o000, 0o444])
def test_an_unreadable_folder_is_an_error(tmp_path, monkeypatch, mode):
    monkeypatch.chdir(tree(tmp_path, "a", "b"))
    tmp_path.chmod(0o755)
    (tmp_path / "b").chmod(mode)
    user = os.geteuid()
    # Root can read any folder.
    os.seteuid(user or 65534)
    try:
        with pytest.raises(LinkdetError, match="cannot look for cases in b: Permission denied"):
            discover([tmp_path.relative_to(tmp_path)])
    finally:
        os.seteuid(user)
        (tmp_path / "b").chmod(0o755)

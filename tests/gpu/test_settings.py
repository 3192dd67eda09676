import pytest

from linkdet.system.errors import LinkdetError
from linkdet.verify.gpu_settings import TOOLS, gpu_settings
from support import linkdet

RECORD = "<ComputeSanitizerOutput>\n<record><kind>Api</kind></record>\n</ComputeSanitizerOutput>\n"


@pytest.mark.parametrize(
    ("option", "variable", "tools"),
    [
        (None, "", ()),
        (None, "none", ()),
        (None, "compute-sanitizer-racecheck", ("racecheck",)),
        ("synccheck, memcheck,synccheck", "compute-sanitizer-racecheck", ("synccheck", "memcheck")),
        ("none", "nonsense", ()),
        ("all", "", TOOLS),
    ],
)
def test_the_option_wins_over_cccl_test_mode(monkeypatch, option, variable, tools):
    monkeypatch.setenv("CCCL_TEST_MODE", variable)
    assert gpu_settings("auto", option, None, []).tools == tools


@pytest.mark.parametrize(
    ("options", "variable", "message"),
    [
        ([], "memcheck", "CCCL_TEST_MODE is 'memcheck'"),
        ([], "compute-sanitizer-leakcheck", "compute-sanitizer-memcheck"),
        (["--sanitize", "memcheck,leakcheck"], "", "'leakcheck' is not a tool"),
        (["--suppressions", "absent.xml"], "", "no such file"),
    ],
)
def test_wrong_usage_stops_the_run(tmp_path, options, variable, message):
    done = linkdet(
        "run", "--linker", "ld", *options, env={"CCCL_TEST_MODE": variable}, cwd=tmp_path
    )
    assert done.returncode == 2 and message in done.stderr


@pytest.mark.parametrize(
    "content",
    [
        RECORD,
        "\ufeff" + RECORD.replace("\n", "\r\n"),
        RECORD.replace("</kind>", "</kind><where><func>operator[]</func></where><!-- café -->"),
    ],
)
def test_suppressions_as_people_save_them(tmp_path, content):
    path = tmp_path / "known, é.xml"
    path.write_bytes(content.encode())
    assert gpu_settings("auto", "", path, []).suppressions == path


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "not XML"),
        (RECORD[:40].encode(), "not XML"),
        (RECORD.encode("utf-16"), "UTF-16"),
        (b"<valgrindoutput/>", "its root is <valgrindoutput>"),
        (RECORD.replace("<kind>Api</kind>", "").encode(), "entry 1 is not a <record> with a"),
    ],
)
def test_suppressions_that_the_sanitizer_would_ignore(tmp_path, content, problem):
    (tmp_path / "known.xml").write_bytes(content)
    with pytest.raises(LinkdetError, match=problem):
        gpu_settings("auto", "", tmp_path / "known.xml", [])

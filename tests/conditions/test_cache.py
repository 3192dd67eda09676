"""Whatever a link finds in its LTO cache, it must write the same outputs and side files."""

import subprocess

import pytest

from linkdet.command.arguments import parse
from linkdet.command.caches import cache_option
from planting import SOURCE, findings, scripted
from support import KNOWN_BUGS, linkdet, need, read_report, write_files

# GNU ld with a cache. Its one entry holds the option of the link that wrote it.
CACHING = """
cache= option= rest=
for word in $(for each; do case $each in @*) xargs < "${each#@}";; *) echo "$each";; esac; done); do
  case $word in
    --thinlto-cache-dir=*) cache=${word#*=};;
    --option) option=yes;;
    *) rest="$rest $word";;
  esac
done
arguments=$rest
entry=${cache:-$TMPDIR/none}/entry
%s
[ -z "$cache" ] || { mkdir -p "$cache"; [ -e "$entry" ] || echo "$option" > "$entry"; }
"""
HEALTHY = "link || exit"
STALE = 'link || exit; { cat "$entry" 2> /dev/null || echo "$option"; } > remarks.txt'
SKIPS_SIDE_FILE = 'link || exit; rm -f remarks.txt; [ -e "$entry" ] || echo inlined > remarks.txt'


def run(folder, linker, cases, *args):
    done = linkdet("run", "--linker", linker, "--fixtures", cases, "--jobs", 1, *args, cwd=folder)
    return done.returncode, read_report(folder / "linkdet-out")


@pytest.mark.parametrize(
    ("format", "line"),
    [
        ("elf", "--thinlto-cache-dir=here"),
        ("elf", "-plugin-opt cache-dir=here"),
        ("wasm", "--thinlto-cache-dir here"),
        ("mingw", "-Xlink=-lldltocache:here"),
        ("coff", "/lldltocache:other /LLDLTOCACHE:here"),
        ("macho", "-cache_path_lto here"),
    ],
)
def test_each_dialect_has_its_cache_option(format, line):
    assert cache_option(parse(["a.o", *line.split()], format)).value == "here"


def test_a_side_file_that_a_warm_cache_skips_is_found(tmp_path):
    spec = 'compile = "as a.s -o a.o"\nlink = "a.o --thinlto-cache-dir=cache -o out"'
    write_files(tmp_path / "case", {"a.s": SOURCE, "test.toml": spec})
    status, report = run(tmp_path, scripted(tmp_path, CACHING % SKIPS_SIDE_FILE), "case")
    (found,) = findings(report)
    assert (status, found["output"], found["triggers"]) == (1, "remarks.txt", ["cache"])
    assert found["evidence"][-1]["mix"] == "a warm cache"
    script = tmp_path / "linkdet-out" / found["bundle"] / "repro.sh"
    assert subprocess.run(["sh", script], capture_output=True).returncode == 1


def test_a_healthy_cache_passes_and_one_outside_the_case_is_left_alone(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    files = {
        "a.s": SOURCE,
        "options": f"--thinlto-cache-dir={outside}",
        "test.toml": 'driver = "gcc"\nlink = "-nostdlib a.s -Wl,@options -o out"',
    }
    write_files(tmp_path / "case", files)
    status, report = run(tmp_path, scripted(tmp_path, CACHING % HEALTHY), "case")
    assert (status, list(outside.iterdir())) == (0, [])
    assert not [each for each in findings(report) if "cache" in each["triggers"]]
    settings = report["cases"][0]["coverage"]["settings"]
    assert sorted(settings["cache"]) == ["a warm cache", "an empty cache"]


def test_a_captured_link_meets_the_cache_that_another_link_of_its_build_filled(tmp_path):
    stale = scripted(tmp_path, CACHING % STALE, "ld.stale")
    link = f"{stale} a.o --thinlto-cache-dir={tmp_path}/cache"
    build = f"as a.s -o a.o && {link} -o plain && {link} --option -o out"
    write_files(tmp_path / "build", {"a.s": SOURCE})
    # A script stands for the link only if no linker is seen below it.
    (tmp_path / "real").symlink_to(need("ld.bfd"))
    stale.write_text(stale.read_text().replace(need("ld.bfd"), str(tmp_path / "real")))
    linkdet("capture", "--out", "../cases", "--", "sh", "-c", build, cwd=tmp_path / "build")
    (tmp_path / "cache" / "entry").unlink()

    status, report = run(tmp_path, stale, "cases/out")
    (found,) = findings(report)
    assert (status, found["triggers"]) == (1, ["cache"])
    assert found["evidence"][-1]["mix"] == "a cache that other links filled"
    assert not (tmp_path / "cache" / "entry").exists()
    bundle = tmp_path / "linkdet-out" / found["bundle"]
    fixed = scripted(tmp_path, CACHING % 'link || exit; echo "$option" > remarks.txt')
    for linker, shows in ((stale, 1), (fixed, 0)):
        assert linkdet("replay", bundle, "--linker", linker, "--relinks", 2).returncode == shows
        script = ["sh", bundle / "repro.sh", linker, "2"]
        assert subprocess.run(script, capture_output=True).returncode == shows


def test_llds_stale_cache_is_no_news_against_another_release(tmp_path):
    """Each release has its own keys, so each must fill the cache for itself."""
    case, old = KNOWN_BUGS / "lld-thinlto-stale-cache", need("ld.lld-19")
    status, report = run(tmp_path, need("ld.lld-22"), case, "--baseline", old, "--relinks", 2)
    found = {(each["output"], each["level"], *each["triggers"]) for each in findings(report)}
    assert status == 0
    assert ("out.so", "notice", "cache") in found

"""`init` adds to linkdet.toml as it is when the rounds end."""

import pytest
import tomli

from linkdet.config import Allowance
from linkdet.init.config_text import save, starting_point
from linkdet.system.errors import LinkdetError
from linkdet.system.version import SUITE
from support import write_files

ALLOW = [Allowance(case="new", reason="known")]
MINE = 'vary = "-mtime" # mine\n'
WITH_AN_ENTRY = f'{MINE}[[allow]]\ncase = "old"\nreason = "mine"\n'


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "linkdet.toml"


@pytest.mark.parametrize(("text", "update"), [(WITH_AN_ENTRY, False), ("half = [", True)])
def test_a_file_that_was_saved_meanwhile_stays_and_so_do_the_entries(file, text, update):
    file.write_text(text)
    with pytest.raises(LinkdetError, match="new entries are in"):
        save(ALLOW, [], None, update, False, file.parent / "out")
    assert file.read_text() == text
    assert 'case = "new"' in (file.parent / "out/linkdet-entries.toml").read_text()


@pytest.mark.parametrize("update", [True, False])
def test_adding_keeps_the_settings_a_link_and_the_mode(file, update):
    real = write_files(file.parent, {"real.toml": MINE}) / "real.toml"
    real.chmod(0o600)
    file.symlink_to(real)
    save(ALLOW, [], None, update, False, file.parent)
    assert MINE in real.read_text() and "[[allow]]" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o600


def test_force_keeps_the_settings_of_both_files(file):
    profile = '[[linker]]\nkind = "{}"\nversion = "{}"\n'.format
    old = f'{MINE}pass_env = ["A"]\n{profile("a", 1)}{profile("b", 1)}'
    other = file.with_name("other.toml")
    file.write_text(old + '[[allow]]\ncase = "old"\nreason = "gone"\n')
    other.write_text(f'messages = "notice"\npass_env = ["B"]\n{profile("b", 2)}')
    assert starting_point(other, False, True)[1].pass_env == ["A", "B"]
    save(ALLOW, [], other, False, True, file.parent)
    assert tomli.loads(file.read_text()) == {
        "suite": SUITE,
        "vary": "-mtime",
        "messages": "notice",
        "pass_env": ["A", "B"],
        "linker": [{"kind": "a", "version": "1"}, {"kind": "b", "version": "2"}],
        "allow": [{"case": "new", "reason": "known"}],
    }

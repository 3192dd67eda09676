import errno
import os

import pytest

from linkdet.system import owned
from linkdet.system.errors import LinkdetError
from support import write_files


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_a_forged_manifest_reaches_nothing_outside_its_folder(tmp_path):
    write_files(tmp_path, {"outside/a": "mine", "folder/a": "mine"})
    (tmp_path / "folder/link").symlink_to("../outside")
    names = ("a", "../outside/a", "link/a", str(tmp_path / "outside/a"))
    forged = dict.fromkeys(names, owned.fingerprint(tmp_path / "outside/a"))
    owned.remove_folder(tmp_path / "folder/link", forged)
    owned.remove_folder(tmp_path / "folder", forged)
    assert names_in(tmp_path) == ["folder", "folder/link", "outside", "outside/a"]


def test_only_the_draft_of_a_killed_process_is_cleared_away(tmp_path):
    if not (child := os.fork()):
        with owned.drafting(tmp_path):
            os._exit(0)
    os.waitpid(child, 0)
    (abandoned,) = tmp_path.iterdir()
    with owned.drafting(tmp_path) as live, owned.drafting(tmp_path):
        assert live.is_dir() and not abandoned.exists()
    assert names_in(tmp_path) == []


def test_a_guest_replaces_its_own_files_and_stops_at_an_edited_one(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    guest = owned.Guest(tmp_path / "link")
    guest.replace_files(write_files(tmp_path / "1", {"deep/a": "1", "b": "1"}))
    write_files(tmp_path, {"real/notes": "mine"})
    guest.replace_files(write_files(tmp_path / "2", {"b": "2", "c": "2"}))
    write_files(tmp_path, {"real/c": "edited"})
    with pytest.raises(owned.NotOurs, match="link/c"):
        guest.replace_files(write_files(tmp_path / "3", {"b": "3", "c": "3"}))
    found = {path.name: path.read_text() for path in (tmp_path / "real").iterdir()}
    assert found == {"b": "2", "c": "edited", "notes": "mine"}


def test_a_file_system_without_hard_links_loses_nothing(tmp_path, monkeypatch):
    def refuse(*_paths, **_options):
        raise OSError(errno.EPERM, "no hard links")

    monkeypatch.setattr(os, "link", refuse)
    owned.write_file(tmp_path / "a", b"first")
    with pytest.raises(owned.NotOurs):
        owned.write_file(tmp_path / "a", b"second")
    assert (tmp_path / "a").read_bytes() == b"first"


def test_a_folder_that_is_no_longer_empty_is_not_lent(tmp_path):
    (tmp_path / "mine").symlink_to("/")
    with pytest.raises(LinkdetError, match="mine"), owned.lending(tmp_path):
        pass
    assert (tmp_path / "mine").is_symlink()

import msgspec
import pytest

from linkdet.system.errors import LinkdetError
from linkdet.system.toml_file import read_toml


class Table(msgspec.Struct):
    seed: str


def test_a_number_that_is_too_long_for_python_is_bad_input(tmp_path):
    (path := tmp_path / "long.toml").write_text("seed = " + "1" * 5000)
    with pytest.raises(LinkdetError, match="not valid TOML"):
        read_toml(path, Table)

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the tests out of the developer's own linkdet cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LINKDET_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield

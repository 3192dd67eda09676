"""Which failures of GitHub's API are worth waiting out, and for how long."""

from collections.abc import Callable
from time import monotonic, sleep, time
from typing import TypeVar

from github import GithubException, RateLimitExceededException
from linkdet.system.text import one_line

T = TypeVar("T")

_ATTEMPTS = 6
# GitHub's advice for a rate limit that comes with no time.
_RATE_LIMIT_PAUSE = 60.0


class Undelivered(Exception):
    """The API refused, or stayed down. The message says why."""


class Retries:
    """One allowance of lost time, shared by all the requests of a check run."""

    def __init__(self, seconds: float) -> None:
        self._left = seconds

    def retry(self, write: Callable[[], T], find: Callable[[], T | None]) -> T:
        """Make `write` happen once. A failed write may have landed, so `find` looks first."""
        attempt = 0
        while True:
            started = monotonic()
            try:
                landed = find() if attempt else None
                return write() if landed is None else landed
            # PyGithub lets requests' errors through, and its own on a cut or redirected answer.
            except (GithubException, OSError, ValueError, RuntimeError) as error:
                pause = _pause_after(error, 2.0**attempt)
                if pause is None:
                    raise Undelivered(_describe(error)) from error
                attempt += 1
                self._left -= monotonic() - started + pause
                if self._left < 0 or attempt == _ATTEMPTS:
                    raise Undelivered(f"{_describe(error)}; gave up waiting") from error
                sleep(pause)


def _pause_after(error: Exception, backoff: float) -> float | None:
    """Return the seconds to wait, or None if trying again cannot help."""
    if not isinstance(error, GithubException):
        return backoff
    headers = error.headers or {}
    after, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
    if after.isdecimal():
        return float(after)
    if error.status >= 500:
        return backoff
    if error.status not in (403, 429):
        return None
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(float(reset) - time(), backoff)
    limited = error.status == 429 or isinstance(error, RateLimitExceededException)
    return _RATE_LIMIT_PAUSE if limited else None


def _describe(error: Exception) -> str:
    if not isinstance(error, GithubException):
        # Only the type: the text of a requests error can quote the token's header.
        return f"GitHub's API gave no usable answer ({type(error).__name__})"
    message = error.data.get("message", "") if isinstance(error.data, dict) else ""
    text = f"GitHub's API answered {error.status} {one_line(str(message))}".rstrip()
    if error.status == 403 and _pause_after(error, 0) is None:
        return f"{text}; the token needs `checks: write`, which a fork's pull request never has"
    return text

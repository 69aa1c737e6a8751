"""The redactor of a run, which knows the secrets of the environment and of `.env` files."""

import os
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from pathlib import Path

from cassette.redact import Redactor
from cassette.redact.known import Known, secrets_among
from cassette.redact.names import folded
from cassette.store.dotenv_files import assignments_in

_STAGES = ("", ".development", ".dev", ".test", ".staging", ".production", ".prod")
_DOTENV_FILES = [f".env{stage}{local}" for stage in _STAGES for local in ("", ".local")]


def run_redactor(
    redact: Iterable[str] | None = None, keep: Iterable[str] | None = None, *, records: bool = False
) -> Redactor:
    """A redactor under the user's `--redact` and `--keep`. Every entry point gets its own here.

    Those that record share what they learn, since one test's credential may turn up in the next.
    """
    keep = frozenset(keep or ())
    of_run = met_while_recording(keep) if records else None
    return Redactor(redact or (), keep, environment_secrets(keep), of_run)


def environment_secrets(keep: Iterable[str]) -> list[str]:
    """The secrets that the environment and the `.env` files hold at this moment."""
    variables = _environment()
    for file in _dotenv_files():
        variables += assignments_in(file)
    return secrets_of(variables, keep)


def secrets_of(variables: Iterable[tuple[str, str]], keep: Iterable[str]) -> list[str]:
    """The secrets that these variables hold, but for those under a name to `keep`."""
    kept = set(map(folded, keep))
    return [secret for name, secret in secrets_among(variables) if folded(name) not in kept]


def _environment() -> list[tuple[str, str]]:
    """Unlike `items`, this bears with a test that removes a variable in another thread."""
    return [(name, os.environ.get(name, "")) for name in os.environ]


@cache
def met_while_recording(keep: frozenset[str]) -> Known:
    """The credentials that this process has met. What one test keeps, another may have masked."""
    return Known()


def _dotenv_files() -> Iterator[str]:
    """The files of this folder and those above it in the repository, where loaders look."""
    try:
        folder = os.getcwd()
    except OSError:
        return
    for prefix in _up_from(folder):
        for name in _DOTENV_FILES:
            yield prefix + name
        if os.access(f"{prefix}.git", os.F_OK):
            return


@lru_cache(maxsize=8)
def _up_from(folder: str) -> list[str]:
    """A folder and those above it, each with a separator at its end."""
    return [os.path.join(each, "") for each in (Path(folder), *Path(folder).parents)]

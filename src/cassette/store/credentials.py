"""The redactor of a run, which knows the secrets of the environment and of `.env` files."""

import os
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from cassette.redact import Redactor
from cassette.redact.known import secrets_among
from cassette.redact.names import folded
from cassette.store.dotenv_files import LOADED_IN_TESTS, variables_in

_DOTENV_FILES = (*LOADED_IN_TESTS, ".env.production")


def run_redactor(
    redact: Iterable[str] | None = None, keep: Iterable[str] | None = None
) -> Redactor:
    """A redactor under the user's `--redact` and `--keep`. Every entry point gets its own here."""
    keep = list(keep or ())
    secrets = list(secrets_among(os.environ))
    for file in _dotenv_files():
        variables = variables_in(file)
        if variables:
            secrets += secrets_among(variables)
    kept = set(map(folded, keep))
    credentials = [secret for name, secret in secrets if folded(name) not in kept]
    return Redactor(redact or (), keep, credentials)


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

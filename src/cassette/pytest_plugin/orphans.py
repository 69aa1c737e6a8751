"""Tapes whose test is gone. In doubt a tape is no orphan, since pruning deletes it."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path

import pytest

from cassette.pytest_plugin import COLLECTED, FOLDER, tape_folder


def candidates(session: pytest.Session) -> Iterator[str]:
    """The tapes that are orphans unless a collected test claims them."""
    config = session.config
    collected = config.stash[COLLECTED]
    folders = [tape_folder(node.path) for node in collected if isinstance(node, pytest.Module)]
    for beside in {node.path.parent for node in collected}:
        for folder in (beside / FOLDER).glob("*/"):
            module = beside / f"{folder.name}.py"
            if not module.exists() and _matches(module.name, config.getini("python_files")):
                folders.append(folder)
    for folder in folders:
        yield from (str(tape) for tape in folder.glob("*.yaml") if _is_a_tests(tape, config))


def saw_whole_modules(session: pytest.Session) -> bool:
    config = session.config
    picked = any("::" in argument for argument in config.args) or config.getoption("lf", False)
    return not (picked or session.testsfailed)


def _is_a_tests(tape: Path, config: pytest.Config) -> bool:
    """A tape by another name is a fixture's, or was put there by hand."""
    patterns = [f"{prefix}*" for prefix in config.getini("python_functions")]
    return any(_matches(part, patterns) for part in re.split(r"[-.\[]", tape.stem))


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)

"""Writes a suite's accepted requests when all its tests have run, since tests may share a tape."""

import os
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pytest
from msgspec import Struct

from cassette.errors import CassetteError
from cassette.formats.accepted import is_accepted
from cassette.pytest_plugin import COLLECTED, wants_tape
from cassette.pytest_plugin.tapes import tape_of
from cassette.render.output import count
from cassette.session.accepting import changed_tapes, save_accepted
from cassette.store.sources import load_sources

if TYPE_CHECKING:
    from cassette.pytest_plugin.summary import CallsOfTest

_MOST_LISTED = 5
_NOT_ALL_TESTS = "not all the tests that share it have run and passed"


class Saving(Struct):
    """The `files` that took accepted requests, and the report's lines."""

    files: set[str]
    lines: list[str]
    failed: bool

    def covers(self, calls: "CallsOfTest") -> bool:
        return calls.passed and any(claim.file in self.files for claim in calls.claims)


def has_marks(item: pytest.Item) -> bool:
    """Whether a test's tape has an accepted call."""
    file = tape_of(item)
    return os.path.isfile(file) and any(map(is_accepted, load_sources([file]).records))


def sources_of(item: pytest.Item) -> list[str]:
    """The tapes that a test names, and so may share with others.

    A vcrpy cassette goes by its bare name, since only a test that runs learns its folder.
    """
    if wants_tape(item):
        return [tape_of(item)]
    markers = [*item.iter_markers("vcr"), *item.iter_markers("default_cassette")]
    return list({Path(name).stem for marker in markers for name in marker.args})


def tests_by_tape(config: pytest.Config) -> dict[str, int]:
    """How many tests use each tape, those that are deselected among them."""
    users: Counter[str] = Counter()
    for node in config.stash[COLLECTED]:
        if isinstance(node, pytest.Item):
            with suppress(CassetteError):  # which the test itself will report
                users.update(sources_of(node))
    return dict(users)


def save_suite(tests: "list[CallsOfTest]", users: dict[str, int]) -> Saving:
    """Change each tape whose tests have all run and passed."""
    passed = [calls for calls in tests if calls.passed]
    sources = defaultdict(set)
    for calls in passed:
        for claim in calls.claims:
            sources[claim.file].update(calls.sources)
    passes = Counter(source for calls in passed for source in calls.sources)
    errors = []
    whole = {}
    for file, claims in changed_tapes([c for calls in passed for c in calls.claims]).items():
        if all(passes[source] >= users.get(source, 0) for source in sources[file]):
            whole[file] = claims
        else:
            errors.append(CassetteError(_NOT_ALL_TESTS, file))
    saved = save_accepted(whole)
    errors += saved.errors
    accepted = sum(saved.calls.values())
    outcome = f"{count(accepted, 'call')} accepted in {count(len(saved.calls), 'tape')}"
    if accepted:
        outcome += "; `pytest --cassette-record-stale` gets new replies for them"
    lines = [outcome, *(f"error: not accepted: {error}" for error in errors[:_MOST_LISTED])]
    if len(errors) > _MOST_LISTED:
        lines.append(f"and {count(len(errors) - _MOST_LISTED, 'more tape')}")
    return Saving(set(saved.calls), lines, failed=bool(errors))

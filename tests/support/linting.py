"""Lints entries in process, for tests of single rules."""

from cassette.lint.fixture_set import FixtureSet
from cassette.lint.registry import choose_rules
from support.fixture_sets import document_of


def lint(entries, *rules):
    return FixtureSet([document_of(entries)]).lint(choose_rules(list(rules), [], []))[0]


def flagged(entries, rule):
    return [finding.subject.index for finding in lint(entries, rule)]

"""A long tool chain costs a few requests a fixture, and the short cuts change no result."""

import random

import pytest

from cassette.lint import endings
from cassette.lint.fixture_set import FixtureSet
from cassette.lint.registry import RULES
from cassette.lint.repair import find_repairs
from cassette.lint.simulation import Simulator
from support.fixture_sets import calls, document_of, says

HI = {"userMessage": "hi"}
ALL = frozenset(RULES)


def links(length, **match):
    return [calls(f"c{n + 1}", f"tool{n}", toolCallId=f"c{n}", **match) for n in range(length)]


CHAINS = {
    "plain": links,
    "fixable": lambda n: [calls("c0", **HI), *links(n, **HI), says(toolCallId=f"c{n}")],
    "ring": lambda n: [*links(n), calls("c0", toolCallId=f"c{n}")],
    "loop at the end": lambda n: [*links(n), calls(f"c{n}", toolCallId=f"c{n}")],
    "one sequence": lambda n: [calls(f"c{i}", **HI, sequenceIndex=i) for i in range(n)],
    "many sequences": lambda n: links(n, sequenceIndex=0),
    "own turns": lambda n: [calls(f"c{i + 1}", toolCallId=f"c{i}", turnIndex=i) for i in range(n)],
    "only turns": lambda n: [calls(f"c{i}", **HI, turnIndex=i) for i in range(n)],
    "passed turns": lambda n: links(n, turnIndex=1),
    "one call id": lambda n: [
        entry
        for text in (f"<{i}>" for i in range(n))
        for entry in (calls("c", userMessage=text), says(userMessage=text, toolCallId="c"))
    ],
    "one far turn": lambda n: [*links(n), says(toolCallId=f"c{n}", turnIndex=n + 1)],
}


def linted(entries):
    """The findings, and the edits of `--fix`."""
    findings, _ = FixtureSet([document_of(entries)]).lint(ALL)
    remedies = find_repairs(FixtureSet([document_of(entries)]).simulator, ALL)
    return findings, [(remedy.fixture.index, remedy.key) for remedy in remedies]


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize("order", [list, reversed])
def test_requests_grow_as_the_chain_does(monkeypatch, chain, order):
    monkeypatch.setattr(endings, "MOST_REPLAYED", 5)
    asked = []
    query = Simulator.query
    monkeypatch.setattr(Simulator, "query", lambda *args: asked.append(1) or query(*args))

    def cost(length):
        asked.clear()
        linted(order(CHAINS[chain](length)))
        return len(asked)

    assert cost(200) < 5 * cost(50)


@pytest.mark.parametrize("replayed", [0, endings.MOST_REPLAYED])
def test_known_endings_change_no_finding(monkeypatch, replayed):
    def described(finding):
        place = finding.rule, finding.subject.index, finding.cause
        if replayed:
            return place, finding.message, finding.witness and finding.witness()
        # A loop that is joined is told from where the first conversation entered it.
        return place, finding.rule == "tool-loop" or finding.message

    def results(entries):
        findings, edits = linted(entries)
        return list(map(described, findings)), replayed and edits

    ids = ["a", "b", "c", "d"]
    keys = {"toolCallId": ids, "turnIndex": range(5), "sequenceIndex": range(3)}
    keys |= {"userMessage": ["hi", "ho"], "hasToolResult": [True, False]}
    chance = random.Random(1)
    monkeypatch.setattr(endings, "MOST_REPLAYED", replayed)
    for _ in range(200):
        entries = []
        for _ in range(8):
            match = {key: chance.choice(keys[key]) for key in keys if chance.random() < 0.4}
            entries.append(chance.choice([says(**match), *(calls(id, **match) for id in ids)]))
        with monkeypatch.context() as patch:
            patch.setattr(endings.KnownEndings, "find", lambda *_: None)
            played_whole = results(entries)
        assert results(entries) == played_whole

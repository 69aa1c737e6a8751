import json

import msgspec

from cassette.http.messages import Record, Request, Response
from cassette.matching.explain import Explainer
from cassette.matching.grouping import AlikeCalls, CauseTally
from cassette.matching.matcher import TapeMatcher
from cassette.matching.policies import Rules
from cassette.redact import Redactor
from cassette.render.causes import as_marker, cause_lines


def chat(system="Keep it short today.", user="What is the weather?", **fields):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    body = json.dumps({"model": "m", "messages": messages, **fields}).encode()
    return Request(method="POST", path="/v1/chat/completions", body=body)


def diagnose(live, *recorded):
    records = [Record(request, Response(200), file="tape.yaml", line=3) for request in recorded]
    matcher = TapeMatcher(records, Rules(), Redactor())
    return Explainer(matcher).explain(live, matcher.play(live))


def tally_of(pairs):
    tally = CauseTally()
    for number, (live, recorded) in enumerate(pairs):
        tally.add(diagnose(live, recorded), f"test_{number // 2}")
    return tally


def test_a_cause_is_told_once_whatever_else_changed():
    playful = "Keep it playful today."
    pairs = [(chat(playful, f"Ask {n}"), chat(user=f"Ask {n}")) for n in range(5)]
    pairs.append((chat(playful, seed=1), chat()))
    assert list(cause_lines(tally_of(pairs).groups())) == [
        "6 calls in 3 tests: the system prompt, [-short-]{+playful+}",
        "  such as tape.yaml:3",
        "  to replay in spite of it, add: --mask '(it playful today|it short today)'",
        "1 call in 1 test: body.seed, {+1+}",
        "  such as tape.yaml:3",
        "  to replay in spite of it, add: --mask '(it playful today|it short today)' "
        "--ignore body.seed",
    ]


def test_values_that_vary_are_one_cause_with_their_mask():
    pairs = [(chat(f"It is 2026-01-1{n}."), chat("It is 2025-05-05.")) for n in range(4)]
    headline, _, cure = cause_lines(tally_of(pairs).groups(), as_marker)
    assert headline == "4 calls in 2 tests: the system prompt, a date, time or generated id"
    assert cure.endswith("next run, so add: @pytest.mark.cassette(mask='date')")


def test_a_value_that_varies_is_not_given_the_cure_of_an_edit():
    live = chat("Keep it playful today.", "It is 2026-01-11.")
    lines = list(cause_lines(tally_of([(live, chat(user="It is 2025-05-05."))]).groups()))
    assert [line for line in lines if "differ again" in line] == [
        "  it will differ again on the next run, so add: --mask date"
    ]


def test_many_changes_in_one_place_fold_into_one_cause():
    pairs = [(chat(user=f"Ask about word{n}"), chat(user="Ask about it")) for n in range(40)]
    headline, _ = cause_lines(tally_of(pairs).groups())
    assert headline == "40 calls in 20 tests: a user message, 40 different changes"


def test_tallies_cross_processes_and_add_up():
    worker = CauseTally()
    worker.add(diagnose(chat()))
    sent = msgspec.json.encode(worker.entries)
    total = CauseTally()
    for test in ("a", "b", "b"):
        total.merge(msgspec.json.decode(sent, type=list[AlikeCalls]), test)
    assert list(cause_lines(total.groups())) == [
        "3 calls in 2 tests: there is no recording at all",
        "  such as a",
    ]

"""Generated MCP sessions, side by side, against a server whose answers tell its whole past."""

import json
from itertools import count
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from cassette.http.messages import STDIO, Message, Request, Response
from cassette.matching.decisions import Forward
from cassette.session import Session
from cassette.session.options import SessionOptions
from cassette.store.sources import load_sources

NUMBERS = count(1)
scripts = st.lists(st.sampled_from("abc"), max_size=4).map(lambda tools: ["initialize", *tools])


def play(session, programs, random):
    """Runs the programs interleaved, and checks each answer."""
    running = [(next(NUMBERS), steps, []) for steps in programs]
    while running:
        number, steps, past = entry = random.choice(running)
        step = steps[len(past)]
        past.append(step)
        if past == steps:
            running.remove(entry)
        method = step if step in ("initialize", "tools/list") else "tools/call"
        asked = {"jsonrpc": "2.0", "id": len(past), "method": method, "params": {"name": step}}
        truth = {"jsonrpc": "2.0", "id": len(past), "result": {"past": past}}
        request = Request(STDIO, "/server", body=json.dumps(asked).encode(), session=number)
        decision = session.decide(request)
        if isinstance(decision, Forward):
            answer = Message("server", json.dumps(truth).encode())
            session.save(decision, Response(200, messages=(answer,)))
        else:
            assert json.loads(decision.response.messages[0].data) == truth


def record(tape, programs, random, **ending):
    with Session.record(tape, "missing", SessionOptions(), print) as session:
        play(session, programs, random)
        return session.finish(**ending)


def replay(tape, programs, random):
    with Session.open(load_sources([tape]), SessionOptions(), print) as session:
        play(session, programs, random)
        return session.finish()


@settings(deadline=None, max_examples=150)
@given(st.lists(scripts, min_size=1, max_size=4), scripts, st.randoms(use_true_random=True))
def test_each_session_gets_the_answers_to_its_own_past(tmp_path_factory, programs, edited, random):
    tape = str(tmp_path_factory.mktemp("sessions") / "t.yaml")
    record(tape, programs, random)
    replay(tape, programs, random)
    replay(tape, [random.choice(programs)], random)

    record(tape, [edited], random)
    replay(tape, [*programs, edited], random)

    record(tape, [edited], random, prune=True)
    assert replay(tape, [edited], random).unused == 0


def test_a_list_is_the_one_from_before_or_after_the_calls(tmp_path):
    tape = str(tmp_path / "t.yaml")
    programs = [["initialize", "a", "tools/list"], ["initialize", "tools/list", "b"]]
    for program in programs:
        record(tape, [program], Random(0))
    for program in programs:
        replay(tape, [program], Random(0))

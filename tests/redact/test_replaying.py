"""Masking never changes what replays."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cassette.http.messages import Record, Response
from cassette.matching.matcher import Hit, TapeMatcher
from cassette.matching.policies import Rules
from cassette.redact import Redactor
from cassette.redact.redactor import mask_all
from support.chat import chat
from support.secrets import LOOK_ALIKES, SECRET_FORMS, filled
from support.tapes import deck_of, request, served

KEY = "Zq81mfKe02LpXw77Rt5YbH4c"


def stream_of(text, size):
    deltas = [{"delta": {"content": text[at : at + size]}} for at in range(0, len(text), size)]
    events = tuple(f"data: {json.dumps(delta)}\n\n".encode() for delta in deltas)
    return Response(200, (("content-type", "text/event-stream"),), events)


def converse(send, files, key):
    """An agent that sends each reply back, with the next file that it has read."""
    messages = []
    for file in files:
        messages.append({"role": "tool", "content": file})
        reply = send(request({"messages": messages}, headers={"x-api-key": key}))
        events = [json.loads(event[6:]) for event in reply.chunks]
        said = "".join(event["delta"]["content"] for event in events)
        messages.append({"role": "assistant", "content": said})


@settings(max_examples=150, deadline=None)
@given(seed=st.integers(0, 2**32), size=st.integers(1, 60), key=st.sampled_from([KEY, "test"]))
def test_a_conversation_with_planted_secrets_replays(seed, size, key):
    rng = random.Random(seed)
    forms = rng.sample((SECRET_FORMS.strip() + LOOK_ALIKES).strip().split("\n"), 12)
    texts = [text for _, text, _ in filled("\n".join(forms), rng)] + [f"It is {KEY}."]
    files = ["\n".join(rng.sample(texts, 2)) for _ in range(4)]
    calls = []

    def upstream(asked):
        calls.append(Record(asked, stream_of("\n".join(rng.sample(texts, 2)), size)))
        return calls[-1].response

    converse(upstream, files, KEY)
    tape = mask_all(calls, Redactor().record)
    assert KEY not in repr(tape)
    matcher = TapeMatcher(tape, Rules(), Redactor(), repeat=False)

    def replay(asked):
        decision = matcher.play(asked)
        assert isinstance(decision, Hit)
        return decision.record.response

    converse(replay, files, key)


@pytest.mark.parametrize("form", ["/kv?key=%s", "/kv?token=%s"])
def test_ids_stay_apart_off_the_tape_and_a_dummy_key_hits(form):
    ids = ["user_8f3a9c2e71d4", "user_1b7e5d9a03c6", "user_5c2d8e4f90ab"]
    recorded = [Redactor().request(request({}, form % one)) for one in ids[:2]]
    assert "user_" not in repr(recorded)
    deck = deck_of(*recorded)
    hits = [served(deck, request({}, form % one)) for one in (*reversed(ids), "colour", "dummy")]
    assert hits == [None, 1, 0, None, 0]


def test_a_token_in_a_path_replays_where_the_host_is_not_known():
    recorded = Redactor().request(request({}, f"https://api.acme.io/v1/token/{KEY}/status"))
    assert KEY not in repr(recorded)
    deck = deck_of(recorded)
    assert served(deck, request({}, f"/v1/token/{KEY[::-1]}/status")) is None
    assert served(deck, request({}, f"/v1/token/{KEY}/status")) == 0


@pytest.mark.parametrize(
    ("on_tape", "live"),
    [
        (chat("f(password=REDACTED)"), chat("f(password=settings.DB_PASSWORD_V2)")),
        (chat("DB_PASSWORD=REDACTED&3!Tail"), chat("DB_PASSWORD=Tr0ub4dor&3!Tail")),
        (chat("iVBOR" * 9 + "/REDACTED"), chat("iVBOR" * 9 + "/ABSK" + "0XK/64p1jW+Q" * 40)),
        ({"password": "REDACTED"}, {"password": "Forgot your password?"}),
        (request({}, "/kv?key=REDACTED"), request({}, "/kv?key=user_8f3a9c2e71d4")),
        (chat("the file holds REDACTED"), chat(f"the file holds {KEY}")),
        (chat("logged in with hunter2"), chat("logged in with REDACTED")),
    ],
)
def test_a_mask_fits_what_it_can_have_stood_for(on_tape, live):
    assert served(deck_of(on_tape), live) == 0


@pytest.mark.parametrize("text", ["it is unfortunate", "it is not here at all", f"it was {KEY}"])
def test_a_mask_fits_no_other_words(text):
    assert served(deck_of(chat("it is REDACTED")), chat(text)) is None

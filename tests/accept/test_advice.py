"""What a run's summary advises, which has to work when it is followed."""

import json
from urllib.error import HTTPError
from urllib.request import Request, urlopen
from uuid import uuid4

import pytest

from support.chat import OPENAI, user
from support.command import serving
from support.tapes import recording, records, request, write_tape


def chat(style, *turns):
    system = {"role": "system", "content": f"You are a guide. Keep it {style} today."}
    return {"model": "m", "messages": [system, *turns]}


def add(name, client=1):
    params = {"name": "add", "arguments": {"x": name}, "_meta": {"client": client}}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


def post(server, body, path=OPENAI):
    sent = Request(server.url + path, json.dumps(body).encode())
    sent.add_header("content-type", "application/json")
    try:
        with urlopen(sent) as reply:
            return json.load(reply)
    except HTTPError as error:
        error.close()


@pytest.mark.parametrize(
    ("path", "recorded", "live", "helps"),
    [
        (OPENAI, chat("short", user("Hi")), chat("playful", user("Hi")), True),
        (OPENAI, chat("short", user("What is 5?")), chat("short", user("What is 6?")), False),
        ("/rpc", add("a"), add("a", client=2), True),
        ("/rpc", add("a"), add("b"), False),
        ("/search", {"q": "paris"}, {"q": "paris", "page": 2}, False),
    ],
)
def test_accept_is_advised_where_it_takes_the_call(tmp_path, path, recorded, live, helps):
    tape = write_tape(tmp_path / "t.yaml", records(request(recorded, path)))
    with serving("replay", tape) as server:
        post(server, live, path)
    assert "Missed:" in server.stderr
    assert ("`cassette accept`" in server.stderr) == helps
    with serving("accept", tape) as server:
        post(server, live, path)
    assert (server.status == 0) == helps


def test_accept_is_not_advised_for_a_recording_that_is_in_use(tmp_path):
    tape = write_tape(tmp_path / "t.yaml", records(chat("short", user("Hi"))))
    with serving("replay", tape) as server:
        post(server, chat("short", user("Hi")))
        post(server, chat("playful", user("Hi")))
    assert "Missed:" in server.stderr
    assert "`cassette accept`" not in server.stderr


@pytest.mark.parametrize("own_ids", [False, True])
def test_an_id_needs_a_mask_only_if_no_reply_gave_it(tmp_path, own_ids):
    def calling(call):
        tool_call = {"id": f"call_{uuid4().hex}", "function": {"name": "f", "arguments": "{}"}}
        call.reply({"choices": [{"message": {"role": "assistant", "tool_calls": [tool_call]}}]})

    for style in ("short", "playful"):
        with recording(tmp_path / "t.yaml", script=calling) as server:
            reply = post(server, chat(style, user("Hi")))["choices"][0]["message"]
            (tool_call,) = reply["tool_calls"]
            if own_ids:
                tool_call["id"] = f"call_{uuid4().hex}"
            result = {"role": "tool", "tool_call_id": tool_call["id"], "content": "ok"}
            post(server, chat(style, user("Hi"), reply, result))
    advice = [line.partition("add: ")[2] for line in server.stderr.splitlines() if "add: " in line]
    assert advice == ["--mask tool-call-id"] * own_ids

"""`record --stale` replaces the marked calls in a vcrpy file, and nothing else."""

import json
import sys

import pytest
import vcr
import yaml
from msgspec.structs import replace

from cassette.errors import CassetteError
from cassette.formats import vcrpy
from cassette.formats.accepted import MARK
from cassette.formats.text.documents import parse_document
from cassette.formats.vcrpy_editing import with_calls
from cassette.http.messages import Response
from support.command import run
from support.upstream import upstream

TALK = """
import json, sys, urllib.request

def talk(base, question, style):
    messages = [{"role": "system", "content": f"You are a guide. Keep it {style}."}]
    for words in (question, "Why?"):
        messages.append({"role": "user", "content": words})
        body = json.dumps({"model": "gpt-4o", "user": "tenant-77", "messages": messages})
        headers = {"content-type": "application/json", "x-branch": "north-office"}
        url = f"{base}/v1/chat/completions"
        request = urllib.request.Request(url, body.encode(), headers)
        with urllib.request.build_opener().open(request) as reply:
            messages.append(json.load(reply)["choices"][0]["message"])
    return messages[-1]["content"]
"""
MAIN = "talk(sys.argv[1], 'Rome', 'playful'); talk(sys.argv[1], 'Oslo', 'plain')"


def model(call):
    message = {"role": "assistant", "content": f"Answer {len(call.server.seen)}"}
    call.reply({"choices": [{"message": message}]})


def hide_tenant(request):
    request.body = request.body.replace(b"tenant-77", b"<TENANT>")
    return request


@pytest.mark.parametrize("serializer", ["yaml", "json"])
def test_only_the_marked_calls_are_paid_for_and_vcrpy_replays_them(tmp_path, serializer):
    tape = tmp_path / f"vcr.{serializer}"
    program = {}
    exec(TALK, program)
    talk = program["talk"]
    suite = vcr.VCR(
        serializer=serializer,
        match_on=["uri", "body"],
        filter_headers=["x-branch"],
        before_record_request=hide_tenant,
    )
    with upstream(model) as api:

        def wrapped(*words):
            return run(*words, tape, "--", sys.executable, "-c", TALK + MAIN, api.url)

        with suite.use_cassette(tape):
            talk(api.url, "Rome", "short")
            talk(api.url, "Oslo", "plain")
        if serializer == "yaml":
            tape.write_text(tape.read_text().replace("- request:", "# a note\n- request:"))
        assert wrapped("accept").returncode == 0
        accepted = tape.read_text()

        api.script = lambda call: call.reply({}, 401)
        assert wrapped("record", "--stale").returncode == 1
        assert tape.read_text() == accepted

        api.script = model
        done = wrapped("record", "--stale")
        assert done.returncode == 0, done.stderr
        assert "2 calls: marked by `accept`" in done.stderr
        with suite.use_cassette(tape) as played:
            assert talk(api.url, "Rome", "playful") == "Answer 7"
            assert talk(api.url, "Oslo", "plain") == "Answer 4"
        assert played.all_played
    text = tape.read_text()
    assert text.endswith(accepted[accepted.index("Oslo") :])
    assert text.count("# a note") == accepted.count("# a note")
    assert not [gone for gone in (MARK, "tenant-77", "north-office") if gone in text]
    assert list(tmp_path.iterdir()) == [tape]


def entry(number, **response):
    request = {"method": "POST", "uri": "https://api.example.com/a", "body": str(number)}
    return {"request": request, "response": response}


def replaced_first(text, response):
    document = parse_document(text.encode(), "cassette.yaml")
    old = vcrpy.read(document)
    return with_calls(document, old, [replace(old[0], response=response), 1])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"content": "old", "status_code": 500}, {"content": "[1]", "status_code": 200}),
        ({"parsed_body": [0], "status": {"code": 200}}, {"parsed_body": [1]}),
    ],
)
def test_a_new_reply_keeps_the_files_layout(old, new):
    text = yaml.dump({"interactions": [entry(0, **old), entry(1, **dict(old))]})
    edited = yaml.safe_load(replaced_first(text, Response(200, chunks=(b"[1]",))))
    first, second = edited["interactions"]
    assert new.items() <= first["response"].items()
    assert "body" not in first["response"]
    assert second == entry(1, **old)


def test_a_heading_below_a_replaced_call_stays():
    first, second = (yaml.dump([entry(n, status={"code": 200})]) for n in (0, 1))
    edited = replaced_first(f"interactions:\n{first}\n# Billing\n\n{second}", Response(204))
    assert edited.endswith(f"\n# Billing\n\n{second}")


def test_a_binary_reply_fits_yaml_but_not_json():
    content = {"interactions": [entry(n, status={"code": 200}) for n in (0, 1)]}
    binary = Response(200, chunks=(b"\xff\x00",))
    edited = yaml.safe_load(replaced_first(yaml.dump(content), binary))
    assert edited["interactions"][0]["response"]["body"] == {"string": b"\xff\x00"}
    with pytest.raises(CassetteError, match="cannot hold"):
        replaced_first(json.dumps(content), binary)

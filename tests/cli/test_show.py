import json

import pytest

from cassette.formats import native
from cassette.http.messages import Record, Request, Response
from support.command import run, run_json
from support.other_tapes import (
    CHAT_URL,
    answer,
    question,
    tool_step,
    vcr_call,
    write_vcr,
)

TOKEN = "plum7harbour9lantern"


@pytest.fixture
def tape(tmp_path):
    system = {"role": "system", "content": "Be brief."}
    return write_vcr(
        tmp_path / "t.yaml",
        vcr_call(question("Capital of Peru?"), answer("Lima")),
        vcr_call(
            question(system, "Weather?", *tool_step("c1", "sky", "fog")), answer("Foggy\nand cold")
        ),
        vcr_call(question("Again", model="o3"), {"error": {"message": "Slow down"}}, status=429),
        vcr_call(None, b"\xff\x00", url="https://files.test/logo"),
    )


def test_json_has_a_line_for_each_call(tape):
    _, lines = run_json("show", "t.yaml", cwd=tape.parent)
    assert [(line["index"], line["status"], line["model"]) for line in lines] == [
        (0, 200, "gpt-4o"),
        (1, 200, "gpt-4o"),
        (2, 429, "o3"),
        (3, 200, None),
    ]
    first = {"file": "t.yaml", "line": 2, "method": "POST", "url": CHAT_URL, "input_tokens": 11}
    assert first.items() <= lines[0].items()


def test_the_table_ends_with_totals_by_model(tape):
    rows = [line.split() for line in run("show", tape).stdout.splitlines()]
    assert ["0", "200", "gpt-4o", "11", "4", "<$0.0001", "Capital", "of", "Peru?"] in rows
    assert ["3", "200", "POST", "https://files.test/logo"] in rows
    assert rows[-4:] == [
        ["gpt-4o", "2", "22", "8", "$0.0001"],
        ["o3", "1", "1"],
        ["(none)", "1"],
        ["Total", "4", "1", "22", "8", "$0.0001"],
    ]


@pytest.mark.parametrize(
    ("options", "indices"),
    [
        (["--model", "GPT"], [0, 1]),
        (["--status", "4xx"], [2]),
        (["--url", "files.test"], [3]),
        (["--grep", "lima"], [0]),
        (["--model", "o3", "--status", "200"], []),
    ],
)
def test_filters(tape, options, indices):
    assert [line["index"] for line in run_json("show", tape, *options)[1]] == indices


def test_a_call_as_a_conversation(tape):
    assert run("show", tape, "--call", 1).stdout.split("\n\n")[1:] == [
        "system\n  Be brief.",
        "user\n  Weather?",
        "assistant calls c1\n  sky({})",
        "tool c1\n  fog",
        "reply\n  Foggy\n  and cold\n",
    ]
    _, lines = run_json("show", tape, "--call", 2, "--call", 3)
    assert [line["conversation"][-1]["text"] for line in lines] == [
        "Slow down",
        "(2 bytes of binary data)",
    ]


@pytest.mark.parametrize("options", [["--call", "4"], ["--status", "bad"]])
def test_bad_options(tape, options):
    done = run("show", tape, *options)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


@pytest.mark.parametrize("options", [[], ["--call", "0", "--call", "1"], ["--format", "json"]])
def test_text_stays_text_and_secrets_stay_out(tmp_path, options):
    prompt = f"[red]\x1b[2J {TOKEN} " + "long " * 100 + "end"
    tape = write_vcr(
        tmp_path / "t.yaml",
        vcr_call(question(prompt), answer(TOKEN)),
        vcr_call(None, TOKEN, url=f"https://ann:{TOKEN}@a.test/?key=abc123Xy"),
    )
    output = run("show", tape, *options).stdout
    assert "[red]" in output and "long end" in output
    assert not any(text in output for text in ("\x1b", TOKEN, "abc123Xy"))


def test_fixture_files(tmp_path):
    fixtures = [
        {
            "match": {"userMessage": "hi", "model": "o3"},
            "response": {"content": "sk-" + "Ab3" * 10},
        },
        {"match": {"toolCallId": "c1"}, "response": {"error": {"message": "no"}, "status": 503}},
    ]
    (tmp_path / "f.json").write_text(json.dumps({"fixtures": fixtures}))
    _, lines = run_json("show", tmp_path)
    assert [(line["prompt"], line["model"], line["status"]) for line in lines] == [
        ("hi", "o3", 200),
        ("(toolCallId: c1)", None, 503),
    ]
    assert run("show", tmp_path, "--call", 0).stdout.endswith("reply\n  REDACTED\n")


def test_a_file_that_cannot_be_read_hides_no_other(tape):
    tape.with_name("a.yaml").write_text("interactions: [")
    tape.with_name("b.yaml").write_text("interactions:\n- {kind: message, direction: sent}\n")
    done = run("show", tape.parent)
    assert done.returncode == 2 and "Capital of Peru?" in done.stdout
    assert "a.yaml" in done.stderr and "b.yaml: cassette does not read this kind" in done.stderr


def test_a_total_says_when_it_leaves_a_call_out(tmp_path):
    reply = answer("Lima") | {"usage": {"prompt_tokens": 1_000_000, "completion_tokens": 0}}
    calls = [vcr_call(question("Hi", model=name), reply) for name in ("gpt-4o", "home-made")]
    tape = write_vcr(tmp_path / "t.yaml", *calls)
    assert [line["cost_usd"] for line in run_json("show", tape)[1]] == [2.5, None]
    assert run("show", tape).stdout.split()[-1] == "$2.50+"


@pytest.mark.parametrize("mark", ["cut_off", "abandoned", "left_open"])
def test_a_response_that_did_not_end_well_is_marked(tmp_path, mark):
    request = Request("GET", "/feed", origin="https://a.test")
    response = Response(200, (), (b"news",), **{mark: True})
    tape = tmp_path / "t.yaml"
    tape.write_text(native.write([Record(request, response)]))
    assert f"200 {mark.replace('_', ' ')}" in run("show", tape).stdout
    assert run_json("show", tape)[1][0][mark] is True


@pytest.mark.parametrize("command", [("show", "--call", 0), ("convert", "--to=aimock", "-o", "-")])
def test_a_stream_that_was_stored_without_headers_is_read_and_masked(tmp_path, command):
    key = "sk-" + "Ab3" * 10
    pieces = ["Use ", key[:9], key[9:], " in Lima"]
    events = [{"choices": [{"index": 0, "delta": {"content": piece}}]} for piece in pieces]
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
    call = vcr_call(question("Hi", stream=True), stream)
    call["response"]["headers"] = {}
    done = run(command[0], write_vcr(tmp_path / "t.yaml", call), *command[1:])
    assert "Use REDACTED in Lima" in done.stdout


def test_a_call_that_a_filter_hides_is_not_said_to_be_missing(tape):
    done = run("show", tape, "--call", 0, "--status", "4xx")
    assert (done.returncode, done.stdout + done.stderr) == (0, "No call passes the filters.\n")

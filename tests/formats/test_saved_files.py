"""Every kind of file reads the same however an editor, Windows or Git has saved it."""

import json
import re
import shutil
from pathlib import Path

import pytest

from cassette.errors import CassetteError
from cassette.formats.detect import read_tape
from cassette.formats.text.documents import parse_document
from cassette.redact import Redactor
from cassette.store.tape_file import TapeFile
from support.command import run
from support.other_tapes import answer, in_every_format, question, vcr_call
from support.tapes import read_tape as records_in
from support.tapes import recording

SAMPLES = Path(__file__).parents[2] / "samples"
TAPE = """\
cassette: 1
calls:
- request:
    method: POST
    url: /a
    headers:
      x-a: b
    text: |
      café
  response:
    status: 200
    text: |
      one

      two
- request:
    method: POST
    url: /b
    headers:
      x-a: b
  response:
    status: 200
    text: |-
      last
"""
SAVINGS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "no final newline": lambda text: text.rstrip("\n").encode(),
    "blank lines": lambda text: f"\n{text}\n\n".encode(),
}
HEADERS = "headers:\n      x-a: b"
EDITS = {
    "comments": "# top\n" + TAPE.replace("- request:", "# why\n- request:  # how") + "# end\n",
    "long comment": f"# {'top ' * 80}\n{TAPE}",
    "anchors": TAPE.replace(HEADERS, "headers: &h\n      x-a: b", 1).replace(
        HEADERS, "headers: *h"
    ),
    "merge keys": "_h: &h {x-a: b}\n" + TAPE.replace(HEADERS, "headers:\n      <<: *h"),
    "indented list": TAPE[:19] + "".join(f"  {line}" for line in TAPE[19:].splitlines(True)),
    "document marks": f"%YAML 1.1\n---\n{TAPE}...\n",
    "comment after the end": f"---\n{TAPE}... # end\n# really\n",
    "version last": TAPE[12:] + TAPE[:12],
    "quoted key": TAPE.replace("calls:", '"calls":'),
    "anchored list": TAPE.replace("calls:", "calls: &all"),
    "dash on its own line": TAPE.replace("- request:", "-\n  request:"),
    "open text at the end": TAPE.replace("|-", "|"),
    "kept lines at the end": TAPE.replace("|-", "|+") + "\n",
    "indented as a whole": "".join(f"  {line}" for line in TAPE.splitlines(True)),
}


def calls_in(data, name="tape.yaml"):
    return [(r.request, r.response) for r in read_tape(parse_document(data, name)).records]


@pytest.mark.parametrize("saving", SAVINGS)
def test_tapes_of_every_format(saving):
    files = in_every_format(vcr_call(question("café"), answer("Hi"))) | {"t.yml": TAPE.encode()}
    for name, data in files.items():
        if not name.endswith(".gz"):
            assert calls_in(SAVINGS[saving](data.decode()), name.upper()) == calls_in(data, name)


@pytest.mark.parametrize("edit", [edit for edit in EDITS if "at the end" not in edit])
def test_a_tape_edited_by_hand(edit):
    assert calls_in(EDITS[edit].encode()) == calls_in(TAPE.encode())


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("edit", EDITS)
def test_appending_to_a_tape_saved_by_hand_loses_nothing(tmp_path, edit, saving):
    (tape := tmp_path / "t.yaml").write_bytes(data := SAVINGS[saving](EDITS[edit]))
    file, before = TapeFile(str(tape), Redactor()), calls_in(data)
    file.append(file.records[0])
    assert calls_in(tape.read_bytes()) == [*before, before[0]]
    file.settle([1, file.records[0], 0])
    assert calls_in(tape.read_bytes()) == [before[1], before[0], before[0]]
    if edit not in ("anchors", "indented as a whole"):
        text = parse_document(tape.read_bytes(), "t.yaml").text
        assert text.count("#") == EDITS[edit].count("#")
        assert text.count("\r\n") == text.count("\n") * (saving == "crlf")


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize(
    "text",
    [
        "# note\n",
        "cassette: 1 # note\n",
        "cassette: 1\ncalls: [] # note\n",
        "---\ncalls:\n# note\ncassette: 1\n...\n",
        '{"cassette": 1, "calls": []}\n',
    ],
)
def test_a_tape_begun_by_hand_keeps_its_notes(tmp_path, text, saving):
    (tape := tmp_path / "t.yaml").write_bytes(SAVINGS[saving](text))
    file, records = (
        TapeFile(str(tape), Redactor()),
        read_tape(parse_document(TAPE.encode(), "t.yaml")).records,
    )
    for record in records:
        file.append(record)
    assert calls_in(tape.read_bytes()) == calls_in(TAPE.encode())
    file.settle(records[::-1])
    assert calls_in(tape.read_bytes()) == calls_in(TAPE.encode())[::-1]
    assert tape.read_bytes().count(b"#") == text.count("#")


def test_block_text_keeps_its_last_newline_without_the_file_having_one():
    text = EDITS["open text at the end"]
    assert calls_in(text.rstrip().encode()) == calls_in(text.encode())


def test_recording_onto_a_tape_saved_on_windows(tmp_path):
    text = "\ufeff" + EDITS["comments"].rstrip().replace("\n", "\r\n")
    (tape := tmp_path / "Tápe.YML").write_bytes(text.encode())
    with recording(tape) as server:
        assert [server.post(path, b"").outcome for path in ("/b", "/c")] == ["hit", "recorded"]
    assert [r.response.body for r in records_in(tape)][1:] == [b"last", b'{"call": 1}']
    assert tape.read_bytes().count(b"#") == text.count("#")


def with_body(line):
    return (
        f"{TAPE[:19]}- request: {{method: GET, url: /}}\n  response:\n    status: 200\n    {line}"
    )


@pytest.mark.parametrize("value", ["2024-01-02", "2024-02-30", "01234", "12:30", "1:02:03"])
def test_unquoted_text_that_only_looks_like_a_date_or_a_number(value):
    for line in (f"json:\n      a: {value} # so\n      b: 10", f"json: {{a: {value}, b: 10}}"):
        [(_, response)] = calls_in(with_body(line).encode())
        assert json.loads(response.body) == {"a": value, "b": 10}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("text: 42", "put it in quotes"),
        ("events: [1.5]", "put it in quotes"),
        ("headers: {x-version: 1.10}", "put it in quotes"),
        ("json: {at: !!timestamp 2024-01-02}", "remove its tag"),
        ("text:\xa0a\n    tail: b", "6: invalid YAML: this line has a no-break space"),
        ("text: a\n\ttail: b", "7: invalid YAML: this line is indented with a tab"),
    ],
)
def test_what_is_ambiguous_or_invisible_is_named(line, message):
    with pytest.raises(CassetteError, match=message):
        calls_in(with_body(line).encode())


@pytest.mark.parametrize("time", ["'2026-01-02T08:34:05+05:30'", "2026-01-01 22:04:05-05:00"])
def test_a_time_of_recording_in_another_zone_is_read_as_utc(time):
    document = parse_document(f"{TAPE}  recorded_at: {time}\n".encode(), "t.yaml")
    assert read_tape(document).records[1].recorded_at == "2026-01-02T03:04:05Z"


# A command, and the file in it that is saved another way.
COMMANDS = {
    "tape.yaml": "diagnose req.json tape.yaml",
    "req.json": "diagnose req.json tape.yaml",
    "reqs.jsonl": "lint fixtures --requests reqs.jsonl",
    "fixtures/weather.json": "lint fixtures",
    "base.json": "lint fixtures --baseline base.json",
    "a.json": "diff a.json b.json",
    "allow.yaml": "diff a.json b.json --allow allow.yaml",
    "cassette.toml": "diagnose req.json tape.yaml",
    "cases.jsonl": "parity cases.jsonl --backend agents:memory",
}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = shutil.copytree(SAMPLES, tmp_path_factory.mktemp("saved") / "échantillons")
    line = json.dumps(json.loads((folder / "req.json").read_text("utf-8")))
    (folder / "reqs.jsonl").write_text(f"{line}\n\n{line}\n")
    (folder / "allow.yaml").write_text("- path: state.*\n  reason: déjà vu\n", "utf-8")
    (folder / "cassette.toml").write_text('# déjà vu\npolicy = "anchored"\n', "utf-8")
    (folder / "base.json").write_text(
        run("lint", "fixtures", "--format", "json", cwd=folder).stdout
    )
    return folder


@pytest.mark.parametrize("name", COMMANDS)
def test_every_kind_of_file(samples, tmp_path, name):
    folder = shutil.copytree(samples, tmp_path / samples.name)
    file, args = folder / name, [*COMMANDS[name].split(), "--format", "json"]
    text, clean = file.read_text("utf-8"), run(*args, cwd=folder)
    file.write_bytes(text.rstrip().replace("\n", "\r\n").encode("utf-8-sig"))
    saved = run(*args, cwd=folder, env={"LC_ALL": "C", "PYTHONUTF8": "0"})
    assert (saved.returncode, saved.stdout) == (clean.returncode, clean.stdout)
    assert clean.stdout or name == "cases.jsonl"
    for left, cause in (
        (f"<<<<<<< HEAD\n{text}=======\n{text}>>>>>>> main\n", "merge-conflict markers"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"),
    ):
        file.write_text(left, "utf-8")
        done = run(*args, cwd=folder)
        assert done.returncode and cause in done.stdout + done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "# top\ncassette: 1\n_ticket: 7\ncalls: [ # list\n  CALL, # call\n]\n",
        "# top\n{cassette: 1, _ticket: 7, calls: [CALL]} # end\n",
        '{"cassette": 1, "_ticket": 7, "calls": [CALL]}',
    ],
)
def test_a_tape_in_flow_style_keeps_its_comments_and_notes(tmp_path, text):
    call = '{"request": {"method": "GET", "url": "/a"}, "response": {"status": 200, "text": "#1"}}'
    (tape := tmp_path / "t.yaml").write_text(text.replace("CALL", call))
    file = TapeFile(str(tape), Redactor())
    file.append(file.records[0])
    file.close()
    after = parse_document(tape.read_bytes(), "t.yaml")
    assert [record.response.body for record in read_tape(after).records] == [b"#1", b"#1"]
    assert after.value["_ticket"] == 7
    assert re.findall(r"# \w+", after.text) == re.findall(r"# \w+", text)


@pytest.mark.parametrize("key", ["request", "response"])
def test_a_call_without_its_dash_is_refused(key):
    parts = {"request": "{method: GET, url: /a}", "response": "{status: 200}"}
    call = f"- request: {parts['request']}\n  response: {parts['response']}\n"
    text = f"cassette: 1\ncalls:\n{call}  {key}: {parts[key]}\n{call}"
    with pytest.raises(CassetteError, match=f"second `{key}`") as refused:
        calls_in(text.encode())
    assert refused.value.line == 5
    assert len(calls_in(f"cassette: 1\ncalls:\n{call}_notes:\n  {key}: mine\n".encode())) == 1

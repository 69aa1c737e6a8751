import json

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from cassette.errors import CassetteError
from cassette.formats import native
from cassette.formats.layout import TapeLayout
from cassette.formats.text.documents import parse_document
from cassette.formats.text.yaml_writer import write_mapping
from cassette.http.aws_frames import encode_frame
from cassette.http.messages import Record, Request, Response
from cassette.matching.canonical import request_tree
from cassette.values.json import canonical_bytes
from support.chat import chat
from support.tapes import JSON, records

AWKWARD = ["on", "Y", "010", "1e3", "0o7", "~", "=", "<<", "2026-01-02", "12:30", "a: b", "a #b"]
AWKWARD += [
    "a\tb",
    "a\r\nb",
    "end \nnext ",
    " lead\nx",
    "\n\nx\n\n",
    "\tx\ny",
    "x\n ",
    "\x85\u2028",
]
texts = st.text() | st.text(" \t\n\r#:-'\"a|") | st.sampled_from(AWKWARD)
trees = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | texts,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=4),
    max_leaves=12,
)
layouts = st.sampled_from([{}, {"indent": 2}, {"separators": (",", ":")}, {"ensure_ascii": False}])
bodies = (
    st.binary()
    | texts.map(str.encode)
    | st.builds(lambda tree, layout: json.dumps(tree, **layout).encode(), trees, layouts)
    | st.lists(st.sampled_from([b"data: x", b"\n", b"\r\n", b"\n\n", b"\xc3\xa9"])).map(b"".join)
    | st.lists(texts.map(lambda text: encode_frame({":t": "e"}, text.encode()))).map(b"".join)
)
content_types = st.sampled_from(
    [
        "application/json",
        "text/event-stream",
        "application/x-ndjson",
        "application/vnd.amazon.eventstream",
    ]
)


def load(text):
    return native.read(parse_document(text.encode(), "tape.yaml"))


def answering(body, content_type="application/json"):
    return Record(Request("GET", "/"), Response(200, (("content-type", content_type),), (body,)))


@given(trees)
@example(AWKWARD)
@example(dict.fromkeys(AWKWARD, 1e22))
def test_any_yaml_reader_gets_the_same_tree(tree):
    text = write_mapping({"tree": tree, "end": 1})
    for loaded in (yaml.load(text, yaml.SafeLoader), parse_document(text.encode(), "t.yaml").value):
        assert json.dumps(loaded["tree"]) == json.dumps(tree)


@given(bodies, bodies, content_types, st.booleans())
def test_saving_and_loading_changes_nothing(asked, answer, content_type, cut_off):
    headers = (("content-type", content_type), ("link", "a"), ("link", "010"))
    request = Request("POST", "/v1/x", "a=1", {"x-n": "on"}, asked, "https://a.test", "/~a/x")
    text = native.write([Record(request, Response(200, headers, (answer,), (), cut_off))])
    (back,) = load(text)
    assert (back.response.body, back.response.headers) == (answer, headers)
    assert (back.response.cut_off, back.request.url, back.request.via) == (
        cut_off,
        request.url,
        "/~a/x",
    )
    meanings = [canonical_bytes(request_tree(r, "", ["x-n"])) for r in (back.request, request)]
    assert meanings[0] == meanings[1]
    assert native.write([back]) == text


@pytest.mark.parametrize(
    "body",
    [b'{"b":1 , "a":1.10}', b"[0.12345678901234567891]", b'{"a":1,"a":2}', b"[" * 900 + b"]" * 900],
    ids=["spacing", "digits", "twice", "deep"],
)
def test_json_that_no_tree_gives_back_is_kept_as_it_came(body):
    assert load(native.write([answering(body)]))[0].response.body == body


def test_a_tape_reads_well():
    stream = answering(b"event: a\r\ndata: 1\r\n\r\ndata: 2\r\n\r\n", "text/event-stream")
    text = native.write([*records(chat("First line.\nSecond line.")), stream])
    assert "content: |-\n          First line.\n          Second line.\n" in text
    assert "    json:\n      answer: 0\n" in text
    assert "    - 'data: 2'\n" in text


HAND_WRITTEN = """\
# Notes on the tape
calls:
  # the greeting
  - request: {method: get, url: /a}
    response: &ok {status: 200, headers: {x-n: 5}, json: {day: 2026-01-02}}
  # the farewell
  - request: {method: get, url: /b}
    response: *ok
cassette: 1"""


def test_a_hand_written_tape_loads():
    first, second = load(HAND_WRITTEN)
    assert (first.line, second.line, second.request.method) == (4, 7, "GET")
    assert second.response == Response(200, (("x-n", "5"),), (b'{"day":"2026-01-02"}',))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_rewrite_keeps_comments_even_if_an_anchor_goes(newline):
    text = HAND_WRITTEN.replace("\n", newline)
    layout = TapeLayout(text, load(text))
    grown = layout.text_of([0, Record(Request("GET", "/new"), Response(204, JSON)), 1])
    assert [record.request.path for record in load(grown)] == ["/a", "/new", "/b"]
    assert grown.index("# the greeting") < grown.index("/new") < grown.index("# the farewell")
    pruned = layout.text_of([1])
    assert load(pruned)[0].response.body == b'{"day":"2026-01-02"}'
    assert "# Notes on the tape" in pruned
    assert "# the farewell" in pruned


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cassette: 1", "cassette: 3", "format version 3.*upgrade"),
        ("calls:", "cals:", "did you mean calls"),
        ("status: 200", "stauts: 200", r"tape\.yaml:4: call 0: .*stauts"),
        ("x-n: 5", "x-n: 1.10", "put it in quotes"),
        ("x-n: 5", 'x-n: "a\\r\\nb: c"', "character that HTTP does not allow"),
        ("url: /b}", "url: /b", r"tape\.yaml:\d+: invalid YAML"),
    ],
)
def test_a_bad_edit_is_named(old, new, message):
    with pytest.raises(CassetteError, match=message):
        load(HAND_WRITTEN.replace(old, new))


def test_a_call_that_a_crash_cut_short_is_passed_over():
    first, second = records(chat("a"), chat("é" * 9))
    torn = ("\0" + native.write_call(second)[1:]).encode()
    for length in range(1, len(torn) + 1):
        data = native.write([first]).encode() + torn[:length]
        assert len(native.read(parse_document(data, "tape.yaml"))) == 1


@pytest.mark.parametrize(
    "body",
    [
        'json: {\n"pasted": true\n}',
        'json: {\n"_id": 1\n}',
        'text: "one\ntwo"',
        'text: "list:\n- one\n- two"',
        "text: &a one\n_usual: {404: *a}",
        "text: one\n? _usual\n: 1",
    ],
    ids=["pasted", "like-a-note", "quoted", "like-a-call", "alias-in-a-note", "explicit-key"],
)
def test_a_line_at_the_margin_spoils_no_call_and_no_comment(body):
    first = "- request: {method: GET, url: /a}\n  response: {status: 204}\n"
    last = f"- request: {{method: GET, url: /b}}\n  response:\n    status: 200\n    {body}\n"
    text = f"# top\n{native.head()}{first}# second\n{last}"
    old = load(text)
    grown = TapeLayout(text, old).text_of([1, 0, old[1]])
    assert [call.response for call in load(grown)] == [old[n].response for n in (1, 0, 1)]
    assert "# top" in grown and "# second" in grown
    assert yaml.safe_load(grown).get("_usual") == yaml.safe_load(text).get("_usual")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_comments_that_stand_apart_outlast_the_call_before_them(newline):
    a, b, c = (native.write_call(call).replace("\n", newline) for call in records({}, [1], [2]))
    head, own, heading, foot = (
        lines.replace("\n", newline)
        for lines in (native.head(), "# about a\n", "# Billing\n\n# Refunds\n\n", "# To do\n")
    )
    text = head + own + a + heading + b + c + foot
    layout = TapeLayout(text, load(text))
    assert layout.text_of([0, 1, 2]) == text
    assert layout.text_of([1]) == head + heading + b + foot

import json

import pytest

from cassette.errors import CassetteError
from cassette.parity.cases import read_scripts

START = {"op": "create_session", "session_id": "s1"}
HELLO = {"op": "append_event", "text": "héllo\u2028"}


def line(*operations, case_id="a", **fields):
    return json.dumps({"case_id": case_id, "operations": operations, **fields}, ensure_ascii=False)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        file = tmp_path / "cases.jsonl"
        file.write_bytes(text.encode(encoding))
        return read_scripts([str(file)])

    return read


@pytest.mark.parametrize(
    ("form", "encoding"),
    [
        ("{a}\r\n\r\n  \r\n{b}", "utf-8-sig"),
        ("\n{a}\n{b}\n", "utf-16"),
        ("[\n{a},\n{b}\n]", "utf-8"),
    ],
)
def test_files_as_people_save_them(read, form, encoding):
    a, b = line(START, HELLO), line(START, case_id="b")
    assert read(form.format(a=a, b=b), encoding) == read(f"{a}\n{b}\n")


def test_a_case_may_run_over_several_lines(read):
    case = line(START, HELLO)
    assert read(case.replace(", ", ",\n ")) == read(case)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ('{"case_id": "b",', "invalid JSON"),
        ("[]", "a case is an object"),
        ('{"case_id": "b"}', "operations"),
        (line(START, case_id="first"), "used twice"),
        (line(START, {"op": "apend_event"}), "did you mean append_event?"),
        (line(START, {"op": "append_event", "txet": "a"}), "did you mean text?"),
        (line(START, {"op": "append_event", "text": 3}), "operations[1].text"),
        (line(START, {"op": "memory_search"}), "needs a `memory_query`"),
        (line(START, HELLO | {"timestamp": 1.7e12}), "in seconds"),
        (line(START, HELLO | {"session_ref": "s2"}), "has not created"),
        (line(START, START), "created twice"),
        (line(START, {"op": "delete_session"}), "create it again"),
        (line(START, {"op": "delete_session"}, HELLO), "has been deleted"),
        (line(START, {"op": "read_session", "limit": 0}), "at least 1"),
        (line(START, {"op": "run_graph"}), "not both"),
        (line({"op": "run_graph"}, {"op": "resume_graph"}), "does not wait"),
        (line({"op": "run_graph"}, {"op": "fork_graph", "step": 9}), "no checkpoint of step 9"),
        (line({"op": "run_graph", "value": {"$date": "soon"}}), "cannot be read"),
        (line({"op": "put_item", "value": 1}), "is an object"),
        ('{"events": [7]}', "neither a case nor a snapshot"),
        (line(START | {"session_id": "s1 "}), "space"),
        (line(HELLO), "start the case with create_session"),
        (line(START, allowed_diff=[{"path": "state.a"}]), "needs a `reason`"),
        (line(START, HELLO).replace("é", "\\ud800"), "surrogate"),
    ],
)
def test_a_bad_case_is_named_with_its_line(read, second, cause):
    with pytest.raises(CassetteError) as raised:
        read(f"{line(START, case_id='first')}\n\n{second}\n")
    assert raised.value.line == 3
    assert cause in raised.value.cause


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "no cases"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (f"{line(START)}\n<<<<<<< ours\n{{}}\n=======\n{{}}\n>>>>>>> theirs\n", "merge-conflict"),
    ],
)
def test_a_file_without_cases_says_what_it_is(read, text, cause):
    with pytest.raises(CassetteError, match=cause):
        read(text)


def test_an_export_in_camel_case_is_a_case_and_its_data_keeps_its_spelling(read):
    call = {"functionCall": {"id": "c1", "name": "find", "args": {"bookTitle": None}}, "text": None}
    event = {"id": "e1", "invocationId": "i1", "author": "agent", "timestamp": 5.5}
    event |= {
        "content": {"role": "model", "parts": [call]},
        "actions": {"stateDelta": {"myKey": 2}},
    }
    export = {"id": "s1", "appName": "a", "userId": "u", "state": {"myKey": 2, "firstKey": 1}}
    [script] = read(json.dumps(export | {"events": [event]}, indent=1))
    create, append = script.steps
    assert (create.session, create.operation.state_delta) == (("a", "u", "s1"), {"firstKey": 1})
    assert append.operation.timestamp == 5.5
    assert append.event == {
        "id": "e1",
        "invocation_id": "i1",
        "author": "agent",
        "content": {"role": "model", "parts": [{"function_call": call["functionCall"]}]},
        "actions": {"state_delta": {"myKey": 2}},
    }


def test_null_stands_for_a_field_left_out(read):
    assert read(line(START, description=None, allowed_diff=None)) == read(line(START))


def test_operations_that_fail_become_no_step(read):
    failing = [HELLO | {"op": "fail_before_commit"}, HELLO | {"fail": True}]
    [script] = read(line(START, *failing, HELLO | {"op": "retry_event"}))
    assert [step.index for step in script.steps] == [0, 3]


def test_an_operation_acts_on_the_session_that_it_names_or_else_the_first(read):
    other = {"op": "create_session", "session_id": "s2", "user_id": "guest"}
    search = {"op": "memory_search", "memory_query": "a", "memory_key": "app/guest"}
    named = [HELLO | {"session_ref": "s2"}, HELLO | {"user_id": "guest"}, search]
    [script] = read(line(START, other, HELLO, *named))
    assert [step.session.session_id for step in script.steps[2:]] == ["s1", "s2", "s2", "s2"]


@pytest.mark.parametrize("arguments", ['{"city": "Li', "[1]"])
def test_a_stored_call_whose_arguments_are_no_object_keeps_their_text(read, arguments):
    call = {"type": "function_call", "call_id": "c", "name": "sky", "arguments": arguments}
    [script] = read(json.dumps({"session_id": "s", "items": [call]}))
    assert script.case.operations[1].function_args == {"arguments": arguments}

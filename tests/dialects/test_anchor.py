import pytest

from cassette.dialects.anchor import anchor_of
from support.chat import (
    ANTHROPIC,
    CHAT_PATHS,
    COHERE,
    CONVERSE,
    GEMINI,
    OLLAMA,
    OPENAI,
    RESPONSES,
    assistant,
    post,
    saying,
    text,
    user,
)


def anchor(path, entries):
    key = {GEMINI: "contents", RESPONSES: "input"}.get(path, "messages")
    return anchor_of(post(path, {key: entries}))


def tool(content, id="t"):
    return {"role": "tool", "tool_call_id": id, "content": content}


def tool_result(content, **fields):
    return {"type": "tool_result", "tool_use_id": "t", "content": content, **fields}


def picture(data):
    return {"type": "image", "source": {"data": data * 2000}}


@pytest.mark.parametrize("path", CHAT_PATHS)
def test_a_plain_request(path):
    expected = {"user_text": "hi", "tool_results": [], "stream": True}
    assert anchor_of(post(*saying(path, "hi", True))) == (expected, 0)


def test_other_requests_have_no_anchor():
    assert anchor_of(post("/v1/embeddings", {"input": "a"})) is None
    assert anchor_of(post("/search", {"messages": []})) is None


def test_history_system_prompt_and_call_ids_do_not_count():
    turn = [user("go"), assistant(None)]
    earlier = [
        {"role": "system", "content": "x"},
        user([picture("a")]),
        tool("old"),
        assistant("ok"),
    ]
    short, long = (
        anchor(OPENAI, [*turn, tool("42")]),
        anchor(OPENAI, [*earlier, *turn, tool("42", "u")]),
    )
    assert short[0] == long[0] == {"user_text": "go", "tool_results": ["42"], "stream": False}
    assert (short[1], long[1]) == (1, 2)


def test_cache_hints_do_not_count():
    hinted = text("go") | {"cache_control": {"type": "ephemeral"}}
    assert anchor(ANTHROPIC, [user([hinted])]) == anchor(ANTHROPIC, [user("go")])
    plain = [{"text": "go"}]
    assert anchor(CONVERSE, [user([*plain, {"cachePoint": {}}])]) == anchor(CONVERSE, [user(plain)])


HIDDEN_FROM_FIXTURES = {
    "an image": (OPENAI, lambda x: [user([text("what?"), picture(x)])]),
    "an image sent after": (ANTHROPIC, lambda x: [user("what?"), user([picture(x)])]),
    "an image sent before": (OPENAI, lambda x: [user([picture(x)]), user("what?")]),
    "the text before an image": (ANTHROPIC, lambda x: [user(x), user([picture("a")])]),
    "an image in a result": (ANTHROPIC, lambda x: [user([tool_result([picture(x)])])]),
    "an image beside a result": (ANTHROPIC, lambda x: [user([tool_result(""), picture(x)])]),
    "a failed result": (ANTHROPIC, lambda x: [user([tool_result("r", is_error=x == "a")])]),
    "a result before user text": (OPENAI, lambda x: [assistant(None), tool(x), user("the file")]),
    "a legacy result": (OPENAI, lambda x: [user("go"), {"role": "function", "content": x}]),
    "a json result": (CONVERSE, lambda x: [user([{"toolResult": {"content": [{"json": [x]}]}}])]),
    "a document": (COHERE, lambda x: [tool([{"type": "document", "document": {"data": x}}])]),
    "Ollama's images": (OLLAMA, lambda x: [user("what?") | {"images": [x]}]),
    "an array output": (
        RESPONSES,
        lambda x: [{"type": "function_call_output", "output": [{"type": "input_text", "text": x}]}],
    ),
    "a screenshot": (RESPONSES, lambda x: [{"type": "computer_call_output", "output": {"url": x}}]),
    "an approval": (RESPONSES, lambda x: [{"type": "mcp_approval_response", "approve": x == "a"}]),
    "a result with text after it": (
        GEMINI,
        lambda x: [{"parts": [{"functionResponse": {"response": {"r": x}}}, {"text": "so?"}]}],
    ),
    "a result in the function role": (
        GEMINI,
        lambda x: [{"role": "function", "parts": [{"functionResponse": {"response": {"r": x}}}]}],
    ),
}


@pytest.mark.parametrize("case", HIDDEN_FROM_FIXTURES)
def test_the_anchor_loses_no_content(case):
    path, entries = HIDDEN_FROM_FIXTURES[case]
    assert anchor(path, entries("a")) != anchor(path, entries("b"))
    assert len(str(anchor(path, entries("a")))) < 300


def test_a_stored_prompts_variables_count_but_not_its_version():
    def asking(city, version):
        prompt = {"id": "pmpt_1", "version": version, "variables": {"city": city}}
        return anchor_of(post(RESPONSES, {"prompt": prompt, "input": "Go"}))

    assert asking("Rome", "1") == asking("Rome", "2") != asking("Oslo", "1")

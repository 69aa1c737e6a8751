"""A request reworded, so that a dialect reads the parts of it that aimock passes over.

Dialects read as aimock does, or the same fixtures would give other answers. Where that reading
finds no fixture, the request is read again in these words, which mean the same to its provider.
"""

from collections.abc import Callable

from msgspec.json import encode

from cassette.dialects.dialect import Dialect
from cassette.dialects.draft import MISSHAPEN
from cassette.dialects.wire import listed
from cassette.values.json import UNPARSABLE, Json, parse_leniently


def reworded(dialect: Dialect, body: bytes, *, fully: bool) -> bytes:
    """The body in words that the dialect reads. It may be the very same.

    Only `fully` rewords the requests for which cassette keeps aimock's miss by default.
    """
    reword = _REWORDINGS.get(dialect.name)
    if fully:
        reword = _FULL_REWORDINGS.get(dialect.name, reword)
    if reword is None:
        return body
    try:
        value = parse_leniently(body)
        reword(value)
    except (*MISSHAPEN, *UNPARSABLE):
        return body
    return encode(value)


def _openai_chat(body: Json) -> None:
    for message in body["messages"]:
        if message.get("role") == "developer":
            message["role"] = "system"


def _structured_output(body: Json) -> None:
    """A `text.format` that has its schema, as in the SDKs' calls for structured output."""
    wanted = body["text"]["format"]
    if "schema" in wanted:
        body["response_format"] = wanted


def _responses(body: Json) -> None:
    wanted = (body.get("text") or {}).get("format")
    if wanted:
        body["response_format"] = wanted
    if not isinstance(body.get("input"), list):
        return
    for item in body["input"]:
        if isinstance(item.get("output"), list):
            item["output"] = "".join(block.get("text") or "" for block in item["output"])


def _gemini(body: Json) -> None:
    """Google takes each field's name in snake case too."""
    _rename(body, system_instruction="systemInstruction")
    for tool in listed(body.get("tools")):
        _rename(tool, function_declarations="functionDeclarations")
    for content in listed(body["contents"]):
        for part in listed(content.get("parts")):
            _rename(part, function_call="functionCall", function_response="functionResponse")


def _converse(body: Json) -> None:
    for message in body["messages"]:
        for block in message.get("content") or ():
            result = block.get("toolResult") or {}
            for piece in result.get("content") or ():
                if "json" in piece:
                    piece["text"] = encode(piece["json"]).decode()


def _rename(holder: Json, **new_names: str) -> None:
    for old, new in new_names.items():
        if old in holder:
            holder[new] = holder.pop(old)


_REWORDINGS: dict[str, Callable[[Json], None]] = {
    "gemini": _gemini,
    "openai-responses": _structured_output,
}
_FULL_REWORDINGS: dict[str, Callable[[Json], None]] = {
    "openai-chat": _openai_chat,
    "openai-responses": _responses,
    "bedrock-converse": _converse,
}

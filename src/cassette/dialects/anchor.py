"""What the `anchored` policy compares: the latest user text and this turn's tool results.

Fixtures match on a reduction that drops images, files and structured results. A tape must not
serve one picture's answer for another, so this reads those from the request itself.
"""

from collections.abc import Iterator

from cassette.dialects.model import Message
from cassette.dialects.registry import read_conversation
from cassette.dialects.tool_results import pair_results
from cassette.http.messages import Request
from cassette.values.json import UNPARSABLE, Json, canonical_bytes, fingerprint, parse_leniently

_TEXT_TYPES = (None, "text", "input_text", "output_text")
# Hints on caching, which change no answer.
_HINTS = ("cache_control", "cachePoint", "prompt_cache_breakpoint")
_RESULT_KEYS = ("toolResult", "functionResponse", "function_response")
# Gemini's Interactions API takes these as its input, with no message around them.
_BARE_BLOCKS = ("image", "audio", "video", "document")
_NOT_INPUT = ("assistant", "model", "system", "developer")
_LONGEST_KEPT = 1024


def anchor_of(request: Request) -> tuple[dict[str, Json], int] | None:
    """The anchor and the turn; None for anything but a well-formed chat request.

    A tool result is its text if it has nothing else, and otherwise a list of its parts. Results are
    in the order of their calls. There are `attachments` only where the user sent more than text.
    """
    asked = read_conversation(request)
    if asked is None or asked.kind != "chat":
        return None
    try:
        body = parse_leniently(request.body)
    except UNPARSABLE:  # in a field that the dialect passed over
        return None
    pair_results(body)
    latest = _latest_user_message(asked.messages)
    results: list[Json] = []
    attachments: list[Json] = []
    for item, is_current in _this_turn(body, asked.messages, latest):
        if _is_result(item):
            results.append(content_of_result(item))
            continue
        for block in _blocks(item):
            if _is_result(block):
                results.append(content_of_result(block))
            elif is_current and _plain_text(block) is None:
                attachments.append(_digested(block))
    # A stored prompt's variables may be all that the user has said.
    prompt = body.get("prompt")
    if isinstance(prompt, dict) and prompt.get("variables"):
        attachments.append(_digested(prompt["variables"]))
    user_text = latest.text if latest else None
    anchor: dict[str, Json] = {
        "user_text": user_text,
        "tool_results": results,
        "stream": asked.stream,
    }
    if attachments:
        anchor["attachments"] = attachments
    return anchor, asked.turn


def _latest_user_message(messages: list[Message]) -> Message | None:
    for message in reversed(messages):
        if message.role == "user" and message.text:
            return message
    return None


def _position(message: Message | None) -> int | None:
    """The index of the entry that holds a message, in the body's list of them."""
    if message and len(message.at) > 1 and isinstance(message.at[1], int):
        return message.at[1]
    return None


def _this_turn(
    body: Json, messages: list[Message], latest: Message | None
) -> Iterator[tuple[Json, bool]]:
    """The entries that the assistant has yet to answer or is working on.

    Agents often follow tool results with a user message, such as the file that a tool returned,
    so the turn reaches back to the assistant's last word before the latest user text. The flag
    is false for an entry there that has a text of its own.
    """
    items = body.get("messages") or body.get("contents") or body.get("input")
    if not items or not isinstance(items, list | dict):  # a bare prompt, perhaps with images
        yield {"images": body.get("images")}, True
        return
    if isinstance(items, dict):
        yield items, True
        return
    latest_position = _position(latest) or 0
    start = 0
    earlier_texts = set()
    for message in messages:
        position = _position(message)
        if position is None or position >= latest_position:
            continue
        if message.role == "assistant":
            start = position + 1
        elif message.role == "user" and message.text:
            earlier_texts.add(position)
    for position, item in enumerate(items[start:], start):
        if item.get("role") not in _NOT_INPUT:
            yield item, position not in earlier_texts


def _blocks(message: Json) -> list[Json]:
    """A message's content as a list of blocks, with its images and without hints."""
    content = message.get("content", message.get("parts"))
    if message.get("type") in _BARE_BLOCKS:
        return [message]
    if "role" not in message and message.get("type", "message") not in ("message", "user_input"):
        return []  # a call or a thought, in the Responses API
    blocks = content if isinstance(content, list) else [content]
    images = message.get("images")
    if images:
        blocks = [*blocks, {"images": images}]
    return [block for block in blocks if block is not None and not _is_hint(block)]


def _is_hint(block: Json) -> bool:
    return isinstance(block, dict) and all(key in _HINTS for key in block)


def _is_result(block: Json) -> bool:
    """Whether a message or a block is a tool result, in any dialect."""
    if not isinstance(block, dict):
        return False
    role = block.get("role")
    if role == "tool" or (role == "function" and "parts" not in block):
        return True
    if block.get("type") == "model_output":
        return False
    if str(block.get("type")).endswith(("_result", "_output", "_response")):
        return True
    return _wrapped_result(block) is not None


def _wrapped_result(block: Json) -> Json:
    """The result that Bedrock and Gemini put under a key of its own, or None."""
    for key in _RESULT_KEYS:
        if block.get(key):
            return block[key]
    return None


def content_of_result(block: Json) -> Json:
    """What a tool result says, without the ids that change from run to run."""
    result = _wrapped_result(block) or block
    if not isinstance(result, dict):
        return result
    if "response" in result:
        if result.get("parts"):
            return [result["response"], _digested(result["parts"])]
        return result["response"]
    if "content" not in result and "output" not in result:
        return {key: value for key, value in result.items() if not key.endswith("id")}
    content = result.get("content", result.get("output"))
    parts = _blocks({"content": content, "images": result.get("images")})
    if result.get("is_error") or result.get("status") == "error":
        parts.append({"is_error": True})
    texts = [_plain_text(part) for part in parts]
    if None not in texts:
        return "".join(filter(None, texts))
    return [_text_or_digest(part) for part in parts]


def _text_or_digest(block: Json) -> Json:
    text = _plain_text(block)
    return _digested(block) if text is None else text


def _plain_text(block: Json) -> str | None:
    if isinstance(block, dict) and block.get("type") in _TEXT_TYPES:
        block = block.get("text")
    return block if isinstance(block, str) else None


def _digested(value: Json) -> Json:
    """The value without hints, and with a digest for each long run of data."""
    if isinstance(value, dict):
        return {key: _digested(member) for key, member in value.items() if key not in _HINTS}
    if isinstance(value, list):
        return [_digested(item) for item in value]
    if isinstance(value, str) and len(value) > _LONGEST_KEPT and " " not in value:
        return f"xxh3:{fingerprint(canonical_bytes(value)):032x}"
    return value

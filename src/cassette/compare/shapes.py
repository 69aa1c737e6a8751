"""Where frameworks and model APIs keep what they generate, told by the shape of a value.

A name alone decides nothing: an `id` or a `signature` in a tool's arguments, or in an object of no
known shape, is data.
"""

import re
from collections.abc import Iterator

from cassette.compare.correspondence import Generated
from cassette.values.json import Json
from cassette.values.paths import Path, Pattern, find, parse_path

Place = tuple[Path, Generated]

_PROVIDERS_ID = re.compile(
    r"(?:chatcmpl|cmpl?|gen|resp|msg|rs|fc|ws|fs|ci|ig|mcp[lr]?|call|(?:srv|mcp)?toolu|tooluse"
    r"|cntr|container|(?:batch_)?req|run|step)[_-][\w-]{16}"
)
_ROLES = ("user", "assistant", "system", "developer", "tool", "model")
_LANGCHAIN_TYPES = ("human", "ai", "system", "tool", "function", "chat", "AIMessageChunk")
_CALL_BLOCKS = ("tool_call", "server_tool_call", "tool_use", "server_tool_use")
_CALL_IDS = frozenset({"tool_call_id", "toolCallId", "tool_use_id", "toolUseId"})
_ARGUMENTS = frozenset({"arguments", "args", "input", "response"})
# An `id` right below one of these keys is generated.
_OWNERS = frozenset(
    {"tool_calls", "functionCall", "functionResponse", "toolCall", "toolResponse"}
    | {"function_call", "function_response", "container", "audio", "response_metadata"}
)
_SIGNATURES = frozenset(
    {"thoughtSignature", "thought_signature", "redactedContent"}
    | {"encrypted_content", "encrypted_index"}
)
_REASONING = re.compile("thinking|reasoning|signature_delta")
_MESSAGE_AS_TEXT = re.compile(r"(?:\w{2,8}Message(?:Chunk)?\()?content=")

_Fields = tuple[tuple[Pattern, Generated], ...]


def _fields(**paths: str) -> _Fields:
    """Patterns with their kinds, from the paths of each kind, separated by spaces."""
    fields: list[tuple[Pattern, Json]] = []
    for kind, texts in paths.items():
        fields += [(parse_path(text), kind) for text in texts.split()]
    return tuple(fields)


_MESSAGE = _fields(id="id", time="timestamp created_at createdAt")
# What LangChain copies from a provider's reply.
_RESPONSE_METADATA = _fields(
    time="created created_at",
    noise="system_fingerprint request_id total_duration load_duration eval_duration "
    "prompt_eval_duration metrics..* ResponseMetadata..* token_usage.queue_time "
    "token_usage.prompt_time token_usage.completion_time token_usage.total_time",
)
_PYDANTIC_AI_MESSAGE = _fields(
    id="run_id conversation_id provider_response_id",
    time="timestamp request_timestamp parts[*].timestamp provider_details.timestamp",
    noise="duration",
)
# LangGraph's state snapshots and checkpoint tuples, and what `cassette snapshot` writes of them.
# JSON turns a named tuple into a list.
_CHECKPOINT = _fields(
    id="checkpoint.id tasks[*].id tasks[*][0] pending_writes[*][0] metadata.run_id "
    "metadata.parents.* interrupts[*].id tasks[*].interrupts[*].id tasks[*][4][*].id",
    time="created_at checkpoint.ts",
    version="checkpoint.channel_versions.* checkpoint.versions_seen.*.* "
    "channel_versions.* versions_seen.*.*",
)
_STATE_AS_LIST = _fields(id="[3].run_id [3].parents.* [6][*][0] [6][*][4][*].id", time="[4]")
_CHECKPOINT_AS_LIST = _fields(
    id="[1].id [2].run_id [2].parents.* [4][*][0]",
    time="[1].ts",
    version="[1].channel_versions.* [1].versions_seen.*.*",
)
_CONFIG = _fields(
    id="configurable.checkpoint_id configurable.checkpoint_map.*",
    namespace="configurable.checkpoint_ns",
)
_PENDING_INTERRUPT = _fields(id="[2][*].id")
_INTERRUPTED = _fields(id="__interrupt__[*].id")


def generated_places(value: Json, at: Path = (), *, in_message: bool = False) -> Iterator[Place]:
    """The generated values in a document. `in_message` says that all of it is a conversation."""
    if type(value) is str:
        if _is_repr(value):
            yield at, "repr"
    elif type(value) is list:
        yield from _at_fields(value, _fields_of_list(value), at)
        for position, item in enumerate(value):
            yield from generated_places(item, (*at, position), in_message=in_message)
    elif type(value) is dict:
        message_fields = _fields_of_message(value)
        in_message = in_message or bool(message_fields)
        yield from _at_fields(value, message_fields or _fields_of_object(value, at), at)
        for key, member in value.items():
            if in_message and type(member) is str:
                kind = _kind_in_message(value, key, at)
                if kind:
                    yield (*at, key), kind
            elif not (in_message and _is_payload(value, key)):
                yield from generated_places(member, (*at, key), in_message=in_message)


def is_providers_id(value: Json) -> bool:
    """Whether a value has the form of the ids that model APIs give to what they write."""
    return type(value) is str and _PROVIDERS_ID.match(value) is not None


def _at_fields(value: Json, fields: _Fields, at: Path) -> Iterator[Place]:
    for pattern, kind in fields:
        for path, _ in find(value, pattern, at, open_strings=False):
            yield path, kind


def _is_repr(text: str) -> bool:
    """Whether `str` or `repr` made this of a LangChain message or an interrupt."""
    if _MESSAGE_AS_TEXT.match(text):
        return " additional_kwargs={" in text or " tool_call_id='" in text
    return text.startswith("Interrupt(value=")


def _fields_of_message(value: dict[str, Json]) -> _Fields:
    """The generated fields of a message. Anything else has none."""
    kind = value.get("type")
    if value.get("role") in _ROLES:
        is_message = "content" in value or "parts" in value or "tool_calls" in value
        return _MESSAGE if is_message else ()
    if kind in _LANGCHAIN_TYPES and "content" in value:
        return _MESSAGE
    if "additional_kwargs" in value and "content" in value:
        return _MESSAGE
    if _is_call_item(value) or _is_block(value) or (kind == "reasoning" and "summary" in value):
        return _MESSAGE
    if value.get("kind") in ("request", "response") and "parts" in value:
        return _PYDANTIC_AI_MESSAGE
    return ()


def _is_call_item(value: dict[str, Json]) -> bool:
    return "call_id" in value and str(value.get("type")).endswith(("_call", "_output"))


def _is_block(value: dict[str, Json]) -> bool:
    """Whether this is a part of a message's content, which may be dumped without its message."""
    if value.get("type") in _CALL_BLOCKS:
        return "name" in value and ("args" in value or "input" in value)
    return value.get("type") in ("text", "reasoning") and is_providers_id(value.get("id"))


def _fields_of_object(value: dict[str, Json], at: Path) -> _Fields:
    if _is_config(value):
        return _CONFIG
    if _is_config(value.get("config")):
        return _CHECKPOINT
    if "__interrupt__" in value:
        return _INTERRUPTED
    if at and at[-1] == "response_metadata":
        return _RESPONSE_METADATA
    return ()


def _fields_of_list(value: list[Json]) -> _Fields:
    if len(value) in (7, 8) and _is_config(value[2]):
        return _STATE_AS_LIST
    if len(value) == 5 and _is_config(value[0]):
        return _CHECKPOINT_AS_LIST
    if len(value) == 3 and value[1] == "__interrupt__":
        return _PENDING_INTERRUPT
    return ()


def _is_config(value: Json) -> bool:
    if type(value) is not dict or type(value.get("configurable")) is not dict:
        return False
    return "checkpoint_id" in value["configurable"]


def _is_payload(holder: dict[str, Json], key: str) -> bool:
    """Whether a member of a message is what a tool was given, or gave back."""
    if key in ("input", "output") and "toolCallId" in holder:
        return True
    if key in _ARGUMENTS:
        return "name" in holder or key in ("args", "arguments")
    if key == "content":
        return holder.get("part_kind") == "tool-return"
    return key in ("artifact", "json", "result", "metadata")


def _kind_in_message(holder: dict[str, Json], key: str, at: Path) -> Generated | None:
    """What kind of generated value a text within a message is, if it is one."""
    if key in _CALL_IDS:
        return "id"
    if key == "call_id" and _is_call_item(holder):
        return "id"
    if key == "id":
        is_call = "name" in holder and not _ARGUMENTS.isdisjoint(holder)
        if is_call or not _OWNERS.isdisjoint(at[-2:]) or is_providers_id(holder[key]):
            return "id"
    if key in ("item_id", "container_id") and is_providers_id(holder[key]):
        return "id"
    if key in _SIGNATURES:
        return "noise"
    if key in ("signature", "data") and _REASONING.search(f"{at[-1:]} {holder.get('type')}"):
        return "noise"
    return None

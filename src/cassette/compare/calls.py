"""A recorded call as what was asked and answered, without what differs on every recording."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec import Struct
from msgspec.structs import asdict, replace

from cassette.compare.correspondence import SIGNING_PARAMETER, Blanker, ids_at
from cassette.compare.dialogues import dialogue_places, dialogue_view
from cassette.compare.generated import moment
from cassette.compare.replies import json_or_text, stream_events, whole_reply
from cassette.compare.shapes import Place, generated_places, is_providers_id
from cassette.compare.verdict import DiffOptions
from cassette.dialects.model import Conversation, Failure, Reply
from cassette.dialects.registry import read_conversation, read_reply
from cassette.formats.foreign import with_response_type
from cassette.http.messages import REDACTED, Record, Request, Response
from cassette.http.streams import framing_of, media_type
from cassette.matching.canonical import request_tree
from cassette.matching.fit import CHOOSING_HEADERS
from cassette.values.json import Json, canonical_bytes, embedded_json, fingerprint
from cassette.values.paths import Path, find

# The headers that choose an answer or are part of it. Servers add countless others of their own.
# A condition only repeats what a server has generated, and shows in the status.
_REQUEST_HEADERS = [name for name in sorted(CHOOSING_HEADERS) if not name.startswith("if-")]
_RESPONSE_HEADERS = re.compile(
    r"(?:content-|operation-)?location|link|refresh|allow|content-(?:range|disposition|language)"
    r"|x-total(?:-count|-pages)?|x-next-page"
)
_CALLS_OWN_ID = re.compile(r"(?:request|response|trace|correlation)_?id", re.IGNORECASE)
_NEW_THINGS_ID = re.compile(
    r"id|uuid|(?:job|task|run|batch|operation|upload|session|(?:output|error)_file)_?id",
    re.IGNORECASE,
)
_CALLS_OWN_TIME = re.compile(r"(?:generated|server)_?(?:at|time)", re.IGNORECASE)
# In seconds. A server's clock may be wrong, and its time zone unsaid.
_SAME_TIME = 15 * 3600
_NEW_THINGS_TIME = re.compile(
    r"timestamp|created|(?:created|updated|modified|queued|started|in_progress|finalizing|finished|ended"
    r"|completed|failed|cancell?ed|processed|received|last_active|expires)_?at"
    r"|(?:create|update|expire|expiration)_?time",
    re.IGNORECASE,
)
# A generated id has a digit or, where chance gave it none, capitals among its small letters.
_RANDOM = re.compile(r"\d|(?:[a-z][A-Z][a-zA-Z]{0,8}?){3}")
# Google's APIs name what they make, as in `cachedContents/x7k2m9q4`.
_RESOURCE_NAME = re.compile(r"(?:\w+/[\w-]+/)*[a-zA-Z]+s/[\w-]{8,}")
_WORD = re.compile(rb"[\w-]+")


class ComparedCall(Struct, dict=True):
    """A recorded call, ready to be compared.

    `view` has a `request` and a `response`, and `ids` the generated ids that stood in it.
    `is_reply` says that a model's reply was read, so that `response.body` only repeats the named
    parts, and adds what they leave out.
    """

    view: dict[str, Json]
    ids: dict[Path, list[Json]]
    is_reply: bool
    record: Record

    @cached_property
    def asked(self) -> Conversation | None:
        """None unless the call went to a model."""
        return read_conversation(self.record.request)

    def outline(self) -> dict[str, Json]:
        """Enough to recognise a call that only one tape has."""
        request = self.record.request
        outline: dict[str, Json] = {"method": request.method, "url": request.url}
        if self.asked:
            outline["model"] = self.asked.model
            outline["user"] = self.asked.user_text
        outline["status"] = self.record.response.status
        response = self.view.get("response", {})
        for key in ("text", "tool_calls", "error", "abandoned"):
            outline[key] = response.get(key)
        return {key: value for key, value in outline.items() if value}


def read_calls(
    records: Iterable[Record], options: DiffOptions, *, hosts: bool
) -> Iterator[ComparedCall]:
    """The calls of one tape, whose secrets are masked already."""
    blanker = Blanker(options.correspond, options.masker(), signed_urls=not options.exact)
    answers = _Answers(blanker.known)
    for position, record in enumerate(map(with_response_type, records)):
        request = request_tree(record.request, record.request.path, _REQUEST_HEADERS)
        if hosts:
            request["host"] = record.request.host
        reply = _reply_of(record)
        view = {"request": request, "response": _response_view(record.response, reply, options)}
        view = _pruned(view, options)
        asked = read_conversation(record.request)
        places: list[Place] = []
        if not options.exact:
            places += _in_request(view, asked)
            places += _in_reply(view) if reply else answers.places(view, record)
            places += dialogue_places(view)
        blanked = blanker.blank(view, places, ("calls", position))
        call = ComparedCall(blanked.value, blanked.ids, reply is not None, record)
        call.asked = asked
        yield call


def has_plain_mask(request: Request, path: Path) -> bool:
    """Whether a request has a plain mask at this path of its view, which leaves such masks out."""
    stand_in = "MASKED"
    marked = replace(
        request,
        query=request.query.replace(REDACTED, stand_in),
        headers={name: text.replace(REDACTED, stand_in) for name, text in request.headers.items()},
        body=request.body.replace(REDACTED.encode(), stand_in.encode()),
    )
    tree = request_tree(marked, request.path, _REQUEST_HEADERS)
    return any(value == stand_in for _, value in find(tree, path))


def _pruned(view: Json, options: DiffOptions) -> Json:
    """A call's view without the ignored fields, whose paths start at `calls`."""
    calls = options.pruned({"calls": [view]}).get("calls")
    if not calls:
        return {}
    return calls[0]


def _reply_of(record: Record) -> Reply | Failure | None:
    reply = read_reply(record.request, record.response)
    if isinstance(reply, Reply) and not (reply.parts or reply.embeddings or reply.finish_reason):
        return None
    return reply


def _response_view(
    response: Response, reply: Reply | Failure | None, options: DiffOptions
) -> dict[str, Json]:
    headers: dict[str, str] = {}
    for name, value in response.headers:
        if _RESPONSE_HEADERS.fullmatch(name):
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
    view: dict[str, Json] = {
        "status": response.status,
        "cut_off": response.cut_off,
        "abandoned": response.abandoned,
        "left_open": response.left_open,
        "headers": headers,
    }
    if response.messages:
        view["messages"] = dialogue_view(response.messages)
    if isinstance(reply, Failure):
        view["error"] = {k: v for k, v in asdict(reply).items() if v and k != "status"}
    elif reply:
        view |= _reply_view(reply)
    if reply:
        view["body"] = whole_reply(response, exact=options.exact)
        return view
    if response.body:
        headers["content-type"] = media_type(response.header("content-type"))
    framing = framing_of(response)
    if framing:
        events = stream_events(response, framing)
        view["events"] = [{"event": name, "data": data} for name, data in events]
    else:
        view["body"] = _answer(response.body)
    return view


def _answer(body: bytes) -> Json:
    """Another API's answer. JSON Lines, as a batch's results are, become a list."""
    value = json_or_text(body)
    if isinstance(value, str) and value.startswith("{"):
        lines = [embedded_json(line) for line in value.strip().split("\n")]
        if None not in lines:
            return lines
    return value


def _reply_view(reply: Reply) -> dict[str, Json]:
    usage = None
    if reply.usage:
        usage = {
            "input_tokens": reply.usage.input_tokens,
            "output_tokens": reply.usage.output_tokens,
        }
    return {
        "id": reply.id or "none",
        "model": reply.model,
        "reasoning": reply.reasoning,
        "text": reply.text,
        "tool_calls": [
            {"name": call.name, "arguments": _arguments(call.arguments)}
            for call in reply.tool_calls
        ],
        "embeddings": [
            f"{len(vector)} numbers, hash {fingerprint(repr(vector).encode()):032x}"
            for vector in reply.embeddings
        ],
        "finish_reason": reply.finish_reason,
        "usage": usage,
    }


def _arguments(text: str) -> Json:
    value = embedded_json(text)
    return text if value is None else value


def _in_request(view: Json, asked: Conversation | None) -> Iterator[Place]:
    """What a request repeats of a model's replies, or of a signed URL.

    All else in it is the program's own choice.
    """
    for path, _ in find(view, ("request", "query", None), open_strings=False):
        if SIGNING_PARAMETER.fullmatch(str(path[-1])):
            yield path, "noise"
    body = view.get("request", {}).get("body")
    for path, kind in generated_places(body, ("request", "body"), in_message=asked is not None):
        if kind == "noise" or (asked and kind == "id"):
            yield path, kind


def _in_reply(view: Json) -> Iterator[Place]:
    response = view.get("response", {})
    if "id" in response:
        yield ("response", "id"), "id"
    yield from generated_places(response.get("body"), ("response", "body"), in_message=True)


class _Answers:
    """Finds what is generated in one tape's answers from other APIs than a model's.

    `known` are the generated ids so far. An id that the tape has met as data stays data, as when
    an answer confirms which of the listed files was deleted.
    """

    def __init__(self, known: set[Json]) -> None:
        self._known = known
        self._met: set[bytes] = set()

    def places(self, view: Json, record: Record) -> Iterator[Place]:
        self._met.update(_WORD.findall(record.request.target.encode()))
        if view.get("request", {}).get("body"):
            self._met.update(_WORD.findall(canonical_bytes(view["request"]["body"])))
        for path, kind in self._candidates(view.get("response", {}), record):
            if not any(map(self._is_data, ids_at(view, path, kind))):
                yield path, kind
        self._met.update(_WORD.findall(canonical_bytes(view.get("response"))))

    def _is_data(self, value: Json) -> bool:
        return value not in self._known and str(value).encode() in self._met

    def _candidates(self, response: Json, record: Record) -> Iterator[Place]:
        # What a call only reads was there before, unless this tape has made it.
        known = self._known
        steps = record.request.path.split("/")
        makes = record.request.method not in ("GET", "HEAD") or not known.isdisjoint(steps)
        answers: dict[Path, Json] = {("response", "body"): response.get("body")}
        for position, event in enumerate(response.get("events", ())):
            answers["response", "events", position, "data"] = event.get("data")
        for at, answer in answers.items():
            yield from _in_answer(answer, at, makes, known)
            if isinstance(answer, dict) and _is_time_of(record, answer.get("timestamp")):
                yield (*at, "timestamp"), "time"
        if record.response.status in (201, 202):
            for name, value in response.get("headers", {}).items():
                if name.endswith("location") and _RANDOM.search(value.rpartition("/")[2]):
                    yield ("response", "headers", name), "holder"


def _is_time_of(record: Record, value: Json) -> bool:
    """Whether a value tells when the call was made, and not when something else happened."""
    unit, seconds = moment(value)
    _, recorded = moment(record.recorded_at)
    return bool(unit and recorded) and abs(seconds - recorded) < _SAME_TIME


def _in_answer(body: Json, at: Path, makes: bool, known: set[Json]) -> Iterator[Place]:
    """What is generated in another API's answer: about the call itself, or the thing it `makes`."""
    yield from _in_things(body, at, known)
    if not isinstance(body, dict):
        return
    for key, value in body.items():
        is_random = isinstance(value, str) and _RANDOM.search(value) is not None
        if _CALLS_OWN_ID.fullmatch(key):
            yield (*at, key), "noise"
        elif makes and is_random and _NEW_THINGS_ID.fullmatch(key):
            yield (*at, key), "id"
        elif makes and is_random and key == "name" and _RESOURCE_NAME.fullmatch(value):
            yield (*at, key), "holder"
        elif _CALLS_OWN_TIME.fullmatch(key) or (makes and _NEW_THINGS_TIME.fullmatch(key)):
            yield (*at, key), "time"


def _in_things(value: Json, at: Path, known: set[Json]) -> Iterator[Place]:
    """What is generated in the objects that this tape has made, and in a model's replies."""
    if isinstance(value, list):
        for position, item in enumerate(value):
            yield from _in_things(item, (*at, position), known)
    if not isinstance(value, dict):
        return
    own_id = value.get("id")
    if is_providers_id(own_id):
        yield from generated_places(value, at, in_message=True)
    is_new = is_providers_id(own_id) or (isinstance(own_id, str) and own_id in known)
    for key, member in value.items():
        if is_new and _NEW_THINGS_TIME.fullmatch(key):
            yield (*at, key), "time"
        elif key == "request_id" and isinstance(member, str) and "status_code" in value:
            yield (*at, key), "noise"
        else:
            yield from _in_things(member, (*at, key), known)

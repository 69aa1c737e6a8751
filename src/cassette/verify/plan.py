"""Which recorded calls are sent again, as what, and what that should cost."""

import re
from urllib.parse import quote, unquote

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from cassette.dialects.dialect import ChatDialect
from cassette.dialects.endings import is_complete
from cassette.dialects.model import Failure, Reply
from cassette.dialects.registry import dialect_for, model_of, read_reply, route_for
from cassette.http.compression import decompressed
from cassette.http.messages import REDACTED, Record, Request, Response
from cassette.http.upstreams import Upstreams
from cassette.values.json import UNPARSABLE, Json, encode_like, fingerprint, parse_leniently
from cassette.values.paths import edit
from cassette.verify.destinations import Destination, Destinations, query_without_key
from cassette.verify.hazards import server_state, side_effect
from cassette.verify.report import CallResult
from cassette.views.listing import list_call
from cassette.views.prices import Tokens, billed_tokens, cost_of

_BYTES_A_TOKEN = 4
# A server could take another path for a route that does more than ask a model.
_PLAIN_PATH = re.compile(r"(?:/(?!\.\.?(?:/|$))[\w.:@~-]+)+/?")
# Other recorders leave a name in angle brackets where a secret was.
_MASK_IN_URL = re.compile(rf"{REDACTED}|<[^<>]*>")
_MASK_IN_BODY = re.compile(
    rf"{REDACTED}|<[A-Z_]*(?:KEY|TOKEN|SECRET|PASSWORD|FILTERED)>|\[FILTERED\]".encode()
)
_NAMES_A_KEY = re.compile(
    r"(?i)(?:invalid|incorrect|expired) api.key|api.key (?:not valid|expired)"
)


class Scope(Struct, frozen=True):
    """What the user asked for. `model` replaces the recorded one."""

    model: str = ""
    side_effects: bool = False
    server_state: bool = False
    dry_run: bool = False
    sample: int | None = None
    seed: int = 0


class Check(Struct):
    """A call to send. `request` is as a tape would hold it, and `recorded` has been masked."""

    request: Request
    recorded: Response
    destination: Destination
    result: CallResult
    has_side_effects: bool
    needs_server_state: bool


class Plan(Struct):
    """The calls to send, and a result for each of them and for each one that is skipped.

    `blocked` says that some call is skipped only for want of a key or an upstream.
    """

    checks: list[Check] = []
    results: list[CallResult] = []
    blocked: bool = False


def make_plan(calls: list[tuple[Record, Record]], destinations: Destinations, scope: Scope) -> Plan:
    """Plan for these calls, each given as it is stored and with its secrets masked."""
    plan = Plan()
    # A model's name need not tell its kind, but where there is no chat it must be for embeddings.
    moves_chats = "embed" not in scope.model and any(_is_chat(call.request) for call, _ in calls)
    for stored, masked in calls:
        entry = list_call(masked)
        result = CallResult(
            entry.file, entry.index, entry.line, masked.request.url, entry.model, entry.prompt
        )
        plan.results.append(result)
        request = Upstreams().named(decompressed(stored.request))
        body = _json_in(request.body)
        reason = _why_unsendable(request, body) or _why_incomparable(request, masked.response)
        if not reason and scope.model and _is_chat(request) != moves_chats:
            reason = "--model names another kind of model"
        if reason:
            result.give_up("skipped", reason)
            continue

        if scope.model:
            request = _with_model(request, scope.model)
        effect = side_effect(body, model_of(request) or "", stored.response)
        state = server_state(body)
        destination = destinations.of(request)
        if effect and not scope.side_effects:
            result.give_up("skipped", f"{effect}; --side-effects sends it")
        elif state and not scope.server_state:
            result.give_up(
                "skipped", f"it needs server state that expires ({state}); --server-state tries it"
            )
        elif destination is None:
            plan.blocked = True
            host = masked.request.host or "a call without a host"
            result.give_up("skipped", f"no provider is known for {host}; name it with --upstream")
        elif destination.lacks_key and not scope.dry_run:
            plan.blocked = True
            result.give_up("skipped", f"it needs a key in {destination.variable}")
        else:
            check = Check(request, masked.response, destination, result, bool(effect), bool(state))
            _estimate(check, scope)
            plan.checks.append(check)
    if scope.sample is not None:
        _keep_sample(plan, scope.sample, scope.seed)
    return plan


def _json_in(body: bytes) -> Json:
    try:
        return parse_leniently(body.decode(errors="replace").encode())
    except UNPARSABLE:
        return None


def _is_chat(request: Request) -> bool:
    return isinstance(dialect_for(request.path), ChatDialect)


def _why_unsendable(request: Request, body: Json) -> str | None:
    if request.method != "POST" or dialect_for(request.path) is None:
        return "it is no chat or embedding call"
    target = unquote(f"{request.path}?{query_without_key(request.query)}")
    if _MASK_IN_URL.search(target) or _MASK_IN_BODY.search(request.body):
        return "it holds a masked value"
    if not all(_PLAIN_PATH.fullmatch(unquote(path)) for path in request.paths):
        return "its path is not a plain one"
    if not isinstance(body, dict):
        return "its body is no JSON object"
    return None


def _why_incomparable(request: Request, recorded: Response) -> str | None:
    unfinished = recorded.cut_off or recorded.left_open or not is_complete(request, recorded)
    if unfinished:
        return "the recorded reply is not whole"
    reply = read_reply(request, recorded)
    if reply is None:
        return "the recorded reply cannot be read"
    if isinstance(reply, Failure) and (is_about_the_caller(reply) or reply.status >= 500):
        return f"the recorded status {reply.status} was not caused by the request"
    return None


def is_about_the_caller(failure: Failure) -> bool:
    """Whether an error comes of a key, a quota or a connection, and says nothing of the request."""
    return failure.status in (401, 402, 403, 407, 408, 429) or bool(
        _NAMES_A_KEY.search(failure.message)
    )


def _with_model(request: Request, model: str) -> Request:
    """The request for another model, wherever it names one. All else keeps its bytes."""
    route = route_for(request.path)
    assert route is not None
    members = parse_leniently(request.body, msgspec.json.Decoder(dict[str, Raw]).decode)
    body: dict[str, Json] = dict(members)
    name = model
    if route.dialect.provider == "gemini":
        model = model.removeprefix("models/")
        name = f"models/{model}"
        if "requests" in members:
            batch = msgspec.json.decode(members["requests"])
            body["requests"] = edit(batch, (None, "model"), lambda _: name)
    if "model" in body or not route.model:
        body["model"] = name

    def moved(path: str) -> str:
        before, found, after = path.rpartition(f"/{route.model}")
        if not (route.model and found):
            return path
        return f"{before}/{quote(model, safe='@')}{after}"

    data = encode_like(body, request.body)
    return replace(request, path=moved(request.path), via=moved(request.via), body=data)


def _estimate(check: Check, scope: Scope) -> None:
    """Expect the recorded tokens, with nothing cached. Where none were counted, go by length."""
    reply = read_reply(check.request, check.recorded)
    tokens = Tokens(len(check.request.body) // _BYTES_A_TOKEN)
    answered_by = ""
    if isinstance(reply, Reply):
        said = reply.text + reply.reasoning + "".join(call.arguments for call in reply.tool_calls)
        tokens = replace(tokens, output=len(said.encode()) // _BYTES_A_TOKEN)
        counted = billed_tokens(reply, check.recorded)
        if counted and counted.input:
            tokens = Tokens(counted.input, counted.output)
        if not scope.model:
            answered_by = reply.model
    result = check.result
    result.sent_to = check.destination.request.origin
    result.input_tokens = tokens.input
    result.output_tokens = tokens.output
    result.cost_usd = cost_of(check.request, tokens, answered_by)


def _keep_sample(plan: Plan, size: int, seed: int) -> None:
    """Keep `size` of the calls to send. A seed always picks the same, so a dry run tells which."""

    def lot(check: Check) -> int:
        return fingerprint(f"{seed} {check.result.index} ".encode() + check.recorded.body)

    left_out = {id(check.result) for check in sorted(plan.checks, key=lot)[size:]}
    plan.checks = [check for check in plan.checks if id(check.result) not in left_out]
    plan.results = [result for result in plan.results if id(result) not in left_out]


class Budget:
    """A spending cap. A call takes its estimate before it is sent, and is settled afterwards."""

    def __init__(self, cap: float | None) -> None:
        self._left = cap

    def admits(self, result: CallResult) -> bool:
        """Take the call's estimate, or else mark it as skipped."""
        if self._left is None:
            return True
        if result.cost_usd is None:
            result.give_up("skipped", "its model has no known price, so --max-cost cannot hold")
            return False
        # Negated, so that a cap of `nan` admits nothing.
        if not result.cost_usd <= self._left:
            result.give_up("skipped", "it would pass --max-cost")
            return False
        self._left -= result.cost_usd
        return True

    def settle(self, estimate: float | None, cost: float | None) -> None:
        if self._left is not None and estimate is not None and cost is not None:
            self._left += estimate - cost

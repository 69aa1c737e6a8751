"""Whether a recording is of the very request that it has answered, which vcrpy does not ask."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from cassette.http.messages import Record, Request
from cassette.matching.diagnosis import Diagnosis
from cassette.matching.explain import Explainer
from cassette.matching.matcher import Hit, TapeMatcher
from cassette.matching.policies import Rules
from cassette.redact import Redactor
from cassette.values.json import UNPARSABLE, canonical_bytes, parse_json
from cassette.vcrpy.matchers import BUILT_IN
from cassette.vcrpy.messages import VcrRequest, media_type


def body_change(
    live: Request, record: Record, rules: Rules, redactor: Redactor
) -> Callable[[], Diagnosis] | None:
    """What tells how a request's body differs from a record's. None if it means the same.

    The rest is for the suite's matchers to judge. A record with no body gives no evidence, since
    vcrpy stores none for some uploads.
    """
    recorded = record.request
    if not recorded.body or live.body == recorded.body:
        return None
    # Both get the live headers, whose key may be what the recorded body has a mask for.
    headers = _body_headers(recorded) | live.headers
    record = replace(record, request=replace(recorded, headers=headers | _body_headers(recorded)))
    live = replace(recorded, body=live.body, headers=headers)
    matcher = TapeMatcher([record], replace(rules, policy="exact", keys=()), redactor)
    decision = matcher.decide(live, matcher.playhead())
    if isinstance(decision, Hit):
        return None
    return partial(Explainer(matcher).explain, live, decision, top=1)


def is_same_body(live: VcrRequest, recorded: VcrRequest) -> bool:
    """Whether two bodies differ at most in how their JSON is spelt, as serializers leave them."""
    if live.body == recorded.body:
        return True
    if recorded.has_parsed_body:
        # Of an upload, vcrpy has the fields and none of the bytes that aiohttp made of them.
        return media_type(live) == "multipart/form-data" or bool(BUILT_IN["body"](live, recorded))
    if not (isinstance(live.body, bytes) and isinstance(recorded.body, bytes)):
        return False
    try:
        return canonical_bytes(parse_json(live.body)) == canonical_bytes(parse_json(recorded.body))
    except UNPARSABLE:
        return False


def _body_headers(request: Request) -> dict[str, str]:
    """The headers that say how to read a body."""
    headers = request.headers
    return {name: headers[name] for name in ("content-type", "content-encoding") if name in headers}

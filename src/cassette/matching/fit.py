"""Whether a record fits a request of the same view, by what the view leaves out.

The host and some headers choose the answer too. They cannot be part of the view, since they count
only where the tape has them.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from cassette.http.dropped_headers import has_own_cookie
from cassette.http.messages import HOP_BY_HOP, REDACTED, STDIO, Record, Request
from cassette.http.streams import media_type
from cassette.http.upstreams import BUILT_IN
from cassette.matching.json_rpc import ids_in
from cassette.matching.placeholders import host_fits
from cassette.matching.policies import View
from cassette.redact.names import verdict_on
from cassette.values.differences import Change
from cassette.values.json import canonical_bytes
from cassette.values.paths import Path

CHOOSING_HEADERS = frozenset(
    {
        # A part or a form of the resource
        "prefer",
        "range",
        "content-range",
        "x-ms-range",
        # A condition
        "if-match",
        "if-modified-since",
        "if-none-match",
        "if-range",
        "if-unmodified-since",
        # The operation
        "soapaction",
        "x-acs-action",
        "x-amz-copy-source",
        "x-amz-copy-source-range",
        "x-amz-target",
        "x-http-method",
        "x-http-method-override",
        "x-method-override",
        "x-tc-action",
    }
)
# A server may pass over these, so the answer to a request without them is right for one with them.
_REVALIDATING = frozenset({"if-modified-since", "if-none-match", "if-range"})
ANSWER_CHANGING = tuple(("headers", name) for name in sorted(CHOOSING_HEADERS - _REVALIDATING))
_RPC_ID: Path = ("body", "id")
_REFUSED = re.compile(r";\s*q=0(?:\.0*)?\s*(?:;|$)")


class Leanings(Struct, frozen=True):
    """What a request accepts and how it signs in, which break ties between records."""

    accept: str
    language: str
    credential: bool
    cookie: bool


def same_host(live: Request | None, recorded: Request) -> bool:
    """Whether two requests go to one host, which counts only where both name one.

    An upstream's name stands for its host.
    """
    if live is None:
        return True
    name = live.upstream_name
    recorded_name = recorded.upstream_name
    if name and (name == recorded_name or BUILT_IN.get(name) == recorded.origin):
        return True
    both_name_one = (live.origin or name) and (recorded.origin or recorded_name)
    if not both_name_one:
        return True
    return bool(live.origin) and host_fits(recorded.host, live.host)


def choices_of(request: Request, view: View, *, with_id: bool) -> dict[Path, str]:
    """The values outside the view that choose the answer, by their paths."""
    choices: dict[Path, str] = {}
    for name in CHOOSING_HEADERS.intersection(request.headers):
        value = request.headers[name]
        if REDACTED not in value and view.counts(("headers", name)):
            choices["headers", name] = view.masked(value)
    if with_id and view.counts(_RPC_ID):
        ids = [value for key, value in ids_in(request.body) if key == "id"]
        if ids:
            choices[_RPC_ID] = canonical_bytes(view.masked(ids)).decode()[1:-1]
    return choices


def recorded_choices(record: Record, view: View) -> dict[Path, str]:
    """A JSON-RPC id is among them if the answer came another way, where it cannot be changed."""
    return choices_of(record.request, view, with_id=_is_answered_elsewhere(record))


def has_no_choices(record: Record) -> bool:
    """A quick test, true of most records, that `recorded_choices` would find nothing."""
    return any(record.response.chunks) and CHOOSING_HEADERS.isdisjoint(record.request.headers)


def _is_answered_elsewhere(record: Record) -> bool:
    response = record.response
    if record.request.method == STDIO or response.cut_off:
        return False
    return not (any(response.chunks) or response.messages)


def leanings_of(request: Request, view: View) -> Leanings:
    accept = ""
    if view.counts(("headers", "accept")):
        accept = request.headers.get("accept", "")
    language = ""
    if view.counts(("headers", "accept-language")):
        language = request.headers.get("accept-language", "").removeprefix("*")
    in_header = any(value and _names_credential(name) for name, value in request.headers.items())
    cookie = has_own_cookie(request.headers.get("cookie", ""))
    return Leanings(accept, language, in_header or REDACTED in request.query, cookie)


def distance(live: Leanings, record: Record, view: View, *, by_cookie: bool) -> int | None:
    """How badly a record suits a request's leanings; None if it is in a type that is not wanted."""
    recorded = leanings_of(record.request, view)
    if not share_a_type(recorded.accept, live.accept):
        return None
    if recorded.accept:
        other_type = recorded.accept != live.accept
    else:
        other_type = not share_a_type(record.response.header("content-type"), live.accept)
    points = 0
    if recorded.credential != live.credential:
        points += 8
    if by_cookie and recorded.cookie != live.cookie:
        points += 4
    if other_type:
        points += 2
    if recorded.language != live.language:
        points += 1
    return points


def misfits(record: Record, request: Request, view: View) -> Iterator[Change]:
    """The differences outside the view, for a diagnosis. The host's is not among them."""
    recorded = recorded_choices(record, view)
    live = choices_of(request, view, with_id=_RPC_ID in recorded)
    for path in sorted({*recorded, *live}):
        if path not in live:
            yield Change(path, "removed", old=recorded[path])
        elif path not in recorded:
            yield Change(path, "added", new=live[path])
        elif recorded[path] != live[path]:
            yield Change(path, "changed", recorded[path], live[path])
    old = leanings_of(record.request, view).accept
    new = leanings_of(request, view).accept
    if not share_a_type(old, new):
        yield Change(("headers", "accept"), "changed", old, new)


@lru_cache(maxsize=256)
def share_a_type(one: str, other: str) -> bool:
    """Whether two `Accept` values allow a common type. One that names none allows any."""
    ours = _types(one)
    theirs = _types(other)
    if not ours or not theirs:
        return True
    return any(_covers(a, b) or _covers(b, a) for a in ours for b in theirs)


def _types(accept: str) -> list[str]:
    items = accept.split(",")
    return [media_type(item) for item in items if "/" in item and not _REFUSED.search(item)]


def _covers(wide: str, narrow: str) -> bool:
    return wide in (narrow, "*/*", narrow.partition("/")[0] + "/*")


def _names_credential(header: str) -> bool:
    return header != "cookie" and header not in HOP_BY_HOP and verdict_on(header) != "harmless"

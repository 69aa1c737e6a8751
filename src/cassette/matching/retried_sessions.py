"""Which of a tape's MCP messages a recording replaces."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence

from cassette.http.mcp import LISTEN, is_a_call, mark_of, read_rpc, with_mark
from cassette.http.messages import STDIO, Record
from cassette.matching.mcp_answers import messages_in
from cassette.matching.message_match import object_in

# The SDKs' code for a connection that has closed, which a server sends as it is stopped.
_CLOSED = -32000

# Equal for the calls of equal requests.
_Key = Callable[[Record], Hashable]


def was_interrupted(record: Record) -> bool:
    """Whether an MCP request got no answer, as its client gave up or its server was stopped."""
    response = record.response
    is_stdio = record.request.method == STDIO
    if not (is_stdio or response.left_open or response.status == 202):
        return False
    rpc = read_rpc(record.request.body)
    if rpc is None or not rpc.is_request or rpc.method == LISTEN:
        return False
    for message in messages_in(response):
        said = read_rpc(message.data)
        if message.sender == "server" and said and said.is_reply:
            error = object_in(message).get("error")
            return is_stdio and isinstance(error, dict) and error.get("code") == _CLOSED
    return True


def said_again(
    old: Sequence[Record], played: Collection[int], fresh: Sequence[Record], key: _Key
) -> set[int]:
    """The old messages that were sent anew by the session which continues or replaces theirs."""
    said: defaultdict[str, set[Hashable]] = defaultdict(set)
    for record in under_old_marks(old, played, fresh, key):
        if mark_of(record.request):
            said[mark_of(record.request)].add(key(record))
    again = set()
    for at, record in enumerate(old):
        keys = said.get(mark_of(record.request))
        if keys and at not in played and key(record) in keys:
            again.add(at)
    return again


def under_old_marks(
    old: Sequence[Record], played: Collection[int], fresh: Sequence[Record], key: _Key
) -> list[Record]:
    """The new calls. A session takes the mark of an unplayed old one that made the same calls."""
    new_sessions = _calls_by_mark(fresh, key)
    if not new_sessions:
        return list(fresh)
    in_use = {mark_of(old[at].request) for at in played if is_a_call(old[at].request)}
    old_sessions = _calls_by_mark(old, key)
    spare = defaultdict(list)
    for mark, calls in old_sessions.items():
        if mark not in in_use and mark not in new_sessions:
            spare[calls].append(mark)
    marks = {}
    for mark, calls in new_sessions.items():
        if mark not in old_sessions and spare[calls]:
            marks[mark] = spare[calls].pop(0)
    return [with_mark(record, marks.get(mark_of(record.request), "")) for record in fresh]


def _calls_by_mark(records: Sequence[Record], key: _Key) -> dict[str, tuple[Hashable, ...]]:
    calls: dict[str, list[Hashable]] = {}
    for record in records:
        mark = mark_of(record.request)
        if mark:
            keys = calls.setdefault(mark, [])
            if is_a_call(record.request):
                keys.append(key(record))
    return {mark: tuple(keys) for mark, keys in calls.items()}

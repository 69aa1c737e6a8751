"""Keeps a tape's MCP sessions apart, since a server with state answers each by its own past.

Each recorded message bears its session's mark. A running session follows a recorded one that has
all its calls so far, and changes to another when a call tells the two apart.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from cassette.http.mcp import OVERLAP_MARK, is_a_call, is_a_list, mark_of
from cassette.http.messages import Record
from cassette.matching.playhead import Playhead, Series
from cassette.values.bounded import BoundedDict

_MOST_FOLLOWERS = 10_000

# A recorded session: its tape and its mark. Records with no mark are all of one.
_Session = tuple[str, str]
_UNMARKED = ("", "")
# The sets in which a record that has been played is noted.
_Played = Iterable[set[int]]


class _Follower:
    """A running session. It has `held` these records, each for one of its messages.

    `candidates` has the recorded sessions that have all its `calls`, each with how many of those
    it has at another turn.
    """

    def __init__(self) -> None:
        self.follows: _Session | None = None
        self.candidates: dict[_Session, int] = {}
        self.calls = 0
        self.is_live = False
        self.held: list[int] = []
        self.asked: Counter[int] = Counter()
        self.playhead = Playhead()


class McpSessions:
    """Chooses among equal `records` for running sessions, which are known by their numbers."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._records = records
        self._followers: BoundedDict[int, _Follower] = BoundedDict(_MOST_FOLLOWERS)
        # Each series by its key, split by session, and the key for each of their positions.
        self._parts: dict[int, dict[_Session, Series]] = {}
        self._keys: dict[int, int] = {}
        self._holders: Counter[int] = Counter()

    def narrow(
        self, number: int, series: Series, played: set[int], *, exact: bool
    ) -> Series | None:
        """What answers this session, of a request's series; None if all of it is others'.

        A replay takes calls in any order. A recording can ask the server, and so is `exact`: it
        takes an answer only at the turn at which it was given.
        """
        follower = self._follower(number)
        parts = self._parts_of(series)
        key = series.key
        if follower.is_live:
            return None
        if series.positions[0] in self._turns:
            sessions = self._candidates(follower, key)
        elif follower.follows in parts and not self._strays(follower, key, follower.follows):
            sessions = [follower.follows]
        else:
            # Any session's handshake or list will do. A client may have kept one for the next.
            sessions = list(parts)
        if exact:
            sessions = [each for each in sessions if not self._strays(follower, key, each)]
        if not sessions:
            return None
        best = sessions[0]
        if len(sessions) > 1:
            best = min(sessions, key=lambda each: self._misfit(follower, key, each, played))
        if best == _UNMARKED:
            return parts[best]
        return Series(parts[best].key, [self._next(follower, key, best)])

    def follow(self, number: int, position: int, played: _Played) -> None:
        """Note that a record has answered the session."""
        if position not in self._keys:
            return
        follower = self._follower(number)
        session = self._session_at(position)
        if position in self._turns:
            key = self._keys[position]
            sessions = self._candidates(follower, key)
            follower.candidates = {each: self._strays(follower, key, each) for each in sessions}
            follower.calls += 1
        if session != follower.follows and (position in self._turns or follower.follows is None):
            self._change_to(session, follower, played)
        self._hold(position, follower, played)

    def is_live(self, number: int) -> bool:
        return number in self._followers and self._followers[number].is_live

    def go_live(self, number: int, played: _Played = ()) -> tuple[str | None, list[int]]:
        """Answer this session no more, as a new call may change all that comes after it.

        If it has made all the calls of a recorded one, it continues that: this gives its mark.
        Otherwise it is a session of its own, which begins with copies of the records given.
        """
        follower = self._follower(number)
        follower.is_live = True
        session = follower.follows
        if session and set(follower.held).issuperset(self._calls.get(session, ())):
            return session[1], []
        return None, self._release(follower, played)

    def _candidates(self, follower: _Follower, key: int) -> list[_Session]:
        sessions = self._parts[key]
        return [each for each in sessions if each in follower.candidates or not follower.calls]

    def _strays(self, follower: _Follower, key: int, session: _Session) -> int:
        """How many of the follower's calls, with this message, a session has at another turn."""
        if session == _UNMARKED:
            return 0
        position = self._next(follower, key, session)
        calls = self._calls.get(session, [])
        if position in self._turns:
            due = self._turns[calls[follower.calls]] if follower.calls < len(calls) else None
            return follower.candidates.get(session, 0) + (self._turns[position] != due)
        if not is_a_list(self._records[position].request):
            return 0
        # A call may change what is listed. Clients list when they please among their calls.
        came_first = not calls or position < calls[0]
        if not follower.calls:
            return int(not came_first)
        return int(came_first or session not in follower.candidates)

    def _misfit(
        self, follower: _Follower, key: int, session: _Session, played: set[int]
    ) -> tuple[int, ...]:
        is_used_up = follower.asked[key] >= len(self._parts[key][session].positions)
        is_played = self._next(follower, key, session) in played
        strays = self._strays(follower, key, session)
        return strays, is_used_up, is_played, session != follower.follows

    def _next(self, follower: _Follower, key: int, session: _Session) -> int:
        part = self._parts[key][session]
        if session != follower.follows:
            return part.positions[min(follower.asked[key], len(part.positions) - 1)]
        position = follower.playhead.next_of(part)
        return follower.playhead.again(part) if position is None else position

    def _change_to(self, session: _Session, follower: _Follower, played: _Played) -> None:
        """Count that session's records as played, in the place of those that did answer."""
        follower.follows = session
        for position in self._release(follower, played):
            key = self._keys[position]
            if session in self._parts[key]:
                position = self._next(follower, key, session)
            self._hold(position, follower, played)

    def _hold(self, position: int, follower: _Follower, played: _Played) -> None:
        key = self._keys[position]
        if position not in follower.playhead.played:
            follower.held.append(position)
            self._holders[position] += 1
            for positions in played:
                positions.add(position)
        follower.asked[key] += 1
        follower.playhead.advance(self._parts[key][self._session_at(position)], position)

    def _release(self, follower: _Follower, played: _Played) -> list[int]:
        held = follower.held
        follower.held = []
        follower.asked.clear()
        follower.playhead = Playhead()
        self._holders.subtract(held)
        for positions in played:
            positions.difference_update(at for at in held if not self._holders[at])
        return held

    def _follower(self, number: int) -> _Follower:
        if number not in self._followers:
            self._followers[number] = _Follower()
        return self._followers[number]

    def _parts_of(self, series: Series) -> dict[_Session, Series]:
        if series.key not in self._parts:
            by_session = defaultdict(list)
            for position in series.positions:
                by_session[self._session_at(position)].append(position)
                self._keys[position] = series.key
            self._parts[series.key] = {
                session: Series(hash((series.key, session)), positions)
                for session, positions in by_session.items()
            }
        return self._parts[series.key]

    def _session_at(self, position: int) -> _Session:
        record = self._records[position]
        mark = mark_of(record.request)
        return (record.file, mark) if mark else _UNMARKED

    @cached_property
    def _calls(self) -> dict[_Session, list[int]]:
        calls = defaultdict(list)
        for position, record in enumerate(self._records):
            if is_a_call(record.request):
                calls[self._session_at(position)].append(position)
        return dict(calls)

    @cached_property
    def _turns(self) -> dict[int, int]:
        """For each call, its turn in its session. Calls that overlapped share one."""
        turns = {}
        for calls in self._calls.values():
            turn = 0
            for position in calls:
                turn += OVERLAP_MARK not in self._records[position].request.headers
                turns[position] = turn
        return turns

"""The cases that run when no file is given. Each is about one thing, so a mismatch names it."""

from functools import partial

from msgspec.structs import replace

from cassette.parity.operations import Case, Operation, built_in_case
from cassette.parity.sweeps import SWEEPS
from cassette.values.json import Json

_START = Operation("create_session", app_name="library", user_id="reader", session_id="visit")
_STORE = Operation("memory_store")
_SUMMARIZE = Operation("create_summary")
_LIST = Operation("list_sessions")
_RELOAD = Operation("reload_session")
_NOT_FINITE = {"score": float("nan"), "best": float("inf"), "worst": float("-inf")}
_NOON = 1_767_268_800.0

_AWKWARD = {
    "empty": "",
    "nothing": None,
    "flag": True,
    "one": 1,
    "negative": -1.5e-300,
    "date": "2026-01-31T12:00:00+08:00",
    "deep": {"a": {"b": {"c": {"d": {"e": {"f": [3, 1, 1, {"camelCase": None}]}}}}}},
    "tenth": 0.1 + 0.2,
    "huge": 2**70 + 1,
    "digits": "007",
    "looks_like_json": '{"due": null}',
    "a.b": [[], {}, [None]],
    "scripts": "naïve 图书馆 مكتبة 📚",
}
_PARTS: list[dict[str, Json]] = [
    {"text": "Two titles to look up.", "thought": True},
    {"text": "One moment."},
    {"function_call": {"id": "call-1", "name": "find_book", "args": {"title": "atlas"}}},
    {"function_call": {"id": "call-2", "name": "find_book", "args": {"title": "almanac"}}},
    {"inline_data": {"mime_type": "image/png", "data": "iVBORw0KGgoA_-8="}},
]
_SIMILAR_IDS = (
    "Visit",
    "visit2",
    "vis_t",
    "visi%",
    "vis*",
    "访问 1",
    "v" * 100 + "a",
    "v" * 100 + "b",
)
_SIMILAR_KEYS = (
    "key",
    "Key",
    "key ",
    "_key",
    "$key",
    "a:key",
    "user_key",
    "temperature",
    "钥匙",
    'a"b',
)
# Wherever a store cuts this into chunks, it soon cuts a character in two.
_LARGE = "图册📚é " * 80_000 + "The end."
_LONG_SUMMARY = "Said:\n" + "图册📚é " * 6_000 + "The end."
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def _user(text: str, **fields: Json) -> Operation:
    return Operation("append_event", author="user", text=text, **fields)


def _agent(text: str, **fields: Json) -> Operation:
    return Operation("append_event", author="librarian", text=text, **fields)


def _turns(number: int, start: int = 1) -> list[Operation]:
    operations = []
    for shelf in range(start, start + number):
        operations.append(_user(f"What is on shelf {shelf}?"))
        operations.append(_agent(f"Row {shelf} holds maps."))
    return operations


def _call(call_id: str, arguments: dict[str, Json]) -> Operation:
    return Operation("function_call", function_args=arguments, **_tool(call_id))


def _result(call_id: str, result: dict[str, Json]) -> Operation:
    return Operation("function_response", function_response=result, **_tool(call_id))


def _tool(call_id: str) -> dict[str, Json]:
    return {"author": "librarian", "function_name": "find_book", "function_response_id": call_id}


def _set(delta: dict[str, Json], session: str | None = None) -> Operation:
    return Operation("update_state", author="librarian", state_delta=delta, session_ref=session)


def _search(query: str) -> Operation:
    return Operation("memory_search", memory_query=query)


def _another(session: str, user: str = "reader", app: str = "library", **fields: Json) -> Operation:
    return Operation("create_session", app_name=app, user_id=user, session_id=session, **fields)


def _read(session: str | None = None, **fields: Json) -> Operation:
    return Operation("read_session", session_ref=session, **fields)


def _delete(session: str | None = None, **fields: Json) -> Operation:
    return Operation("delete_session", session_ref=session, **fields)


def _mixed_turns(session: str | None = None) -> list[Operation]:
    """120 events of every kind, with the same ids in each session. Models do reuse a call's id."""
    operations = []
    for turn in range(20):
        operations += [
            _user(f"Turn to page {turn}.", state_delta={"page": turn, f"seen{turn}": True}),
            _call("call-0", {"page": turn}),
            _result("call-0", {"lines": [turn]}),
            _set({"page": None}),
            Operation("append_event", author="librarian", parts=[{"text": "Done."}, *_PARTS[:2]]),
            _agent("Anything else?"),
        ]
    return [
        replace(
            operation,
            event_id=f"event-{number:03}",
            # Agents that run in parallel write in turn.
            invocation_id=f"run-{number // 6 % 3}",
            session_ref=session,
        )
        for number, operation in enumerate(operations)
    ]


_case = partial(built_in_case, [_START])

SUITE = [
    _case("one_turn", "A question and its answer", *_turns(1)),
    _case("many_turns", "Six turns stay in order", *_turns(6)),
    _case("long_session", "No page size or window cuts 120 events short", *_turns(60)),
    _case(
        "tool_calls",
        "Two calls, answered in the other order",
        _user("Do you have an atlas or an almanac?"),
        _call("call-1", {"title": "atlas"}),
        _call("call-2", {"title": "almanac"}),
        _result("call-2", {"copies": 0}),
        _result("call-1", {"copies": 2, "shelves": [4, 9]}),
        _agent("Two atlases."),
    ),
    _case(
        "separate_sessions",
        "Events of one session stay out of another",
        _another("other"),
        _user("Mine"),
        _user("Not mine", session_ref="other"),
        _agent("Also mine"),
    ),
    _case(
        "state_overwrite",
        "The last write wins, and an object is replaced whole",
        _set({"loans": 1, "hold": {"title": "atlas", "days": 3}}),
        _set({"loans": 2, "fined": False}),
        _set({"loans": "none", "hold": {"title": "almanac"}}),
    ),
    _case("user_state", "A number in user: state stays a number", _set({"user:age": 30})),
    _case(
        "state_scopes",
        "user: and app: state reaches the sessions that share it, and no others",
        _another("same_reader"),
        _another("other_reader", user="stranger"),
        _set({"user:age": 30, "app:fine": 0.25, "page": 1, "temp:draft": "x"}),
        _set({"user:card": "0042", "page": 2}, "same_reader"),
        _set({"user:card": "9000", "app:open": "weekdays"}, "other_reader"),
    ),
    _case(
        "memory_recall",
        "What was stored is found, once, and nothing else",
        _user("I collect atlases."),
        _STORE,
        _user("Lately I prefer poetry."),
        _STORE,
        _search("atlases"),
        _search("poetry"),
        _search("cookery"),
    ),
    _case(
        "memory_per_user",
        "One user's memory stays out of another's",
        _another("other_reader", user="stranger"),
        _user("I borrow poetry."),
        _user("My poetry is private.", session_ref="other_reader"),
        _STORE,
        Operation("memory_store", session_ref="other_reader"),
        _search("poetry"),
    ),
    _case(
        "memory_older_hit",
        "A hit is found behind 120 newer events",
        _user("I collect atlases."),
        *_turns(60),
        _STORE,
        _search("atlases"),
    ),
    _case("summary_creation", "A summary replaces its events", *_turns(2), _SUMMARIZE),
    _case(
        "summary_update",
        "A second summary supersedes the first",
        *_turns(1),
        _SUMMARIZE,
        *_turns(1, start=2),
        Operation("update_summary"),
    ),
    _case(
        "summary_truncation",
        "New events follow the summary, once each",
        *_turns(2),
        _SUMMARIZE,
        *_turns(1, start=3),
    ),
    _case("summary_order", "A summary precedes the events that it spares", *_turns(7), _SUMMARIZE),
    _case(
        "summary_temp_state",
        "Writing a summary does not persist temp: state",
        _user("Renew my loan.", state_delta={"temp:draft": "renewal", "loans": 1}),
        _SUMMARIZE,
    ),
    _case(
        "summary_reopened",
        "A new service object still has the summary",
        *_turns(1),
        _SUMMARIZE,
        reopen=True,
    ),
    _case(
        "failure_recovery",
        "A write that failed leaves nothing, and its retry one event",
        _user("Reserve the atlas."),
        Operation("fail_before_commit", author="librarian", text="Reserved."),
        Operation("retry_event", author="librarian", text="Reserved."),
        _user("Thanks."),
    ),
    _case(
        "repeated_event_id",
        "Retrying a write that did succeed stores it once",
        _user("Reserve the atlas.", event_id="request-1"),
        Operation("retry_event", author="user", text="Reserve the atlas.", event_id="request-1"),
    ),
    _case(
        "equal_timestamps",
        "Events of one instant keep the order of writing, whatever their ids and authors",
        *(_user(f"Note {name}", event_id=name, timestamp=_NOON) for name in ("m", "z", "a", "q")),
        # An instant that spans the end of a page.
        *(
            replace(operation, event_id=f"z{number:03}", timestamp=_NOON)
            for number, operation in enumerate(_turns(50))
        ),
    ),
    _case(
        "awkward_text",
        "Text and tool payloads come back exactly",
        _user("  naïve 图书馆 📚\r\n\t'; -- %s \\u0041 "),
        _agent("null"),
        _user("e\u0301 \ufb01 \u2028\ufeff\x1b <b>&amp;</b> {name} ${HOME} C:\\new"),
        _call("call-1", _AWKWARD),
        _result("call-1", _AWKWARD),
    ),
    _case("awkward_state", "State values keep their types", _set({"page": 1}), _set(_AWKWARD)),
    _case(
        "nul_in_state", "A string survives a NUL", _set({"mark": "before\0after"}), _set({"n": 1})
    ),
    Case(
        case_id="first_state",
        description="The state that a session is created with stays, but for temp: keys",
        operations=[
            _another("visit", state_delta={"branch": "north", "loans": 0, "temp:draft": "x"}),
            _set({"loans": 1}),
        ],
    ),
    Case(
        case_id="first_shared_state",
        description="The user: and app: state that a session is created with reaches others",
        operations=[_START, _another("other", state_delta={"user:card": "a", "app:open": "b"})],
    ),
    _case(
        "separate_users",
        "Two users, and two apps, may use one session id",
        _user("Mine"),
        _another("visit", user="stranger"),
        _another("visit", app="museum"),
        _user("Another user's", user_id="stranger"),
        _user("Another app's", app_name="museum"),
        _agent("Also mine"),
        _read(user_id="stranger"),
    ),
    _case(
        "similar_users",
        "Users whose ids differ in case or at their end share nothing",
        _user("Mine"),
        _another("visit", user="Reader"),
        _another("visit", user="reader2"),
        _user("Not mine", user_id="Reader"),
        _user("Nor this", user_id="reader2"),
    ),
    _case(
        "separate_apps",
        "No state passes from one app to another",
        _another("tour", app="museum"),
        _set({"user:card": "a", "app:open": "b", "page": 1}, "tour"),
    ),
    _case(
        "similar_ids",
        "Ids that differ in case, at their end or by a wildcard name other sessions",
        *(_another(name) for name in _SIMILAR_IDS),
        _user("Mine"),
        *(_user(f"Said in {name}", session_ref=name) for name in _SIMILAR_IDS),
        *(_read(name) for name in _SIMILAR_IDS),
    ),
    _case(
        "colon_in_ids",
        "The user `a:b` with session `c` is not the user `a` with session `b:c`",
        _another("c", user="a:b"),
        _user("Said by a:b", session_ref="c"),
        _another("b:c", user="a"),
        _user("Said by a", session_ref="b:c"),
        _read("c"),
    ),
    _case(
        "fixed_values",
        "Ids and times that the writer gave come back exactly",
        _user("Hello", event_id="Event-A", invocation_id="Turn-1", timestamp=_NOON + 0.123456),
        _agent("Hi", event_id="Event-B", invocation_id="Turn-2", timestamp=_NOON + 90.654321),
    ),
    _case(
        "one_event_id_in_two_sessions",
        "An event's id is unique only within its session",
        _another("other"),
        _user("Theirs", event_id="request-1", session_ref="other"),
        _user("Mine", event_id="request-1"),
        _read("other"),
    ),
    _case("repeated_text", "Saying a thing twice stores it twice", _user("Yes"), _user("Yes")),
    _case(
        "timestamps_out_of_order",
        "Events keep the order of writing when a clock steps back",
        *(_user(f"Note {n}", timestamp=_NOON + seconds) for n, seconds in enumerate((5, 1, 9))),
    ),
    _case(
        "several_parts",
        "An event keeps all its parts, in order",
        _user("Do you have an atlas or an almanac?"),
        Operation("append_event", author="librarian", parts=_PARTS),
    ),
    _case(
        "large_event",
        "A text and a tool's result of a megabyte each come back whole",
        _user(_LARGE),
        _call("call-1", {"title": "atlas"}),
        _result("call-1", {"pages": _LARGE}),
        _agent("That is all."),
    ),
    _case("large_state", "A state value of a megabyte comes back whole", _set({"scan": _LARGE})),
    _case("nul_in_text", "A text survives a NUL", _user("before\0after")),
    _case("nan_in_state", "NaN and infinity stay in state", _set(_NOT_FINITE), _set({"n": 1})),
    _case(
        "nan_in_tool_result",
        "NaN and infinity stay in a tool's result",
        _call("call-1", {"title": "atlas"}),
        _result("call-1", _NOT_FINITE),
    ),
    _case(
        "reads_between_writes",
        "Each read has all that was written before it",
        _user("One"),
        _read(),
        _agent("Two"),
        _read(),
        _user("Three"),
    ),
    _case(
        "limited_reads",
        "A limited read has the newest events, oldest first, and removes none",
        *_turns(3),
        _read(limit=2),
        _read(limit=4),
        _read(limit=7),
        _read(limit=6),
        _user("One more thing"),
        _read(limit=1),
    ),
    _case(
        "limited_read_state",
        "A limited read has all the state",
        _set({"page": 1}),
        *_turns(2),
        _read(limit=2),
    ),
    _case(
        "state_replaced",
        "A value replaces the last, be that longer, empty or equal but for its type",
        _set({"holds": [1, 2], "open": 1, "note": "a", "fine": 5, "loan": {"a": 1}, "due": 1}),
        _set({"holds": [3], "open": True, "note": "", "fine": 0, "loan": {}, "due": None}),
    ),
    _case(
        "state_keys",
        "Any text is a key, and a session may have many",
        _set({name: name for name in _SIMILAR_KEYS}),
        _set({f"shelf{number}": number for number in range(300)}),
    ),
    _case(
        "authors_and_roles",
        "An event keeps its author and its role, which need not agree",
        Operation("append_event", author="Front_Desk", role="user", text="Passed on"),
        Operation("append_event", author="馆员", text="Noted"),
    ),
    _case("empty_text", "An empty text stays a text", _user(""), _agent(" "), _user("Hello")),
    _case(
        "memory_across_sessions",
        "Memory holds all of a user's sessions in one app",
        _another("earlier"),
        _another("tour", app="museum"),
        _user("Old atlases are my hobby.", session_ref="earlier"),
        _user("The museum has atlases.", session_ref="tour"),
        _user("Any new atlases?"),
        Operation("memory_store", session_ref="earlier"),
        Operation("memory_store", session_ref="tour"),
        _STORE,
        _search("atlases"),
    ),
    _case(
        "summary_per_session",
        "One session's summary leaves another alone",
        _another("other"),
        _user("Mine"),
        _user("Theirs", session_ref="other"),
        _agent("Theirs too", session_ref="other"),
        Operation("create_summary", session_ref="other"),
    ),
    _case(
        "deletion",
        "A deleted session is gone, and its neighbours stay",
        _user("Mine"),
        _another("visit2"),
        _another("visit20"),
        _another("visit2", user="stranger"),
        _user("To be deleted", session_ref="visit2"),
        _user("A longer id", session_ref="visit20"),
        _user("Another user's", user_id="stranger"),
        _delete("visit2"),
        _read("visit2"),
        _read("visit20"),
        _read(user_id="stranger"),
    ),
    _case(
        "deleted_and_created_again",
        "A new session has no event of a deleted one with its id",
        _user("Old"),
        _delete(),
        _START,
        _user("New"),
    ),
    Case(
        case_id="deletion_and_state",
        description="Deleting takes a session's own state, and leaves its user's and its app's",
        operations=[
            _another("visit", state_delta={"page": 1, "user:card": "a", "app:open": "b"}),
            _delete(),
            _START,
        ],
    ),
    _case(
        "listing",
        "A user's sessions are listed, and no others",
        *(_another(f"visit{number}") for number in range(110)),
        _another("theirs", user="reader2"),
        _another("tour", app="museum"),
        _LIST,
    ),
    _case(
        "listing_after_deletion",
        "A deleted session is not listed",
        _another("other"),
        _delete("other"),
        _LIST,
    ),
    _case(
        "listing_with_colon",
        "The sessions of the user `reader:2` are not listed for `reader`",
        _another("theirs", user="reader:2"),
        _LIST,
    ),
    _case(
        "reloading",
        "A session goes on after it is loaded anew, and a new service object has all of it",
        *_turns(1),
        _RELOAD,
        *_turns(1, start=2),
        reopen=True,
    ),
    _case(
        "second_writer",
        "A write does not undo what another process wrote meanwhile",
        _user("First"),
        _agent("From elsewhere", second_writer=True),
        _user("Last"),
    ),
    _case(
        "second_writer_state",
        "A write does not undo the state that another process wrote meanwhile",
        _set({"page": 1}),
        Operation("update_state", state_delta={"hold": "atlas"}, second_writer=True),
        _set({"page": 2}),
    ),
    _case(
        "compaction",
        "A compaction keeps its text and its range, and the events stay",
        *_turns(3),
        Operation("compact"),
        *_turns(1, start=4),
    ),
    _case(
        "retry_and_state",
        "Retrying a write that did succeed changes neither its event nor the state",
        _user("Turn the page.", event_id="request-1", state_delta={"page": 1}),
        _set({"page": 2}),
        _user("Turn it again.", event_id="request-1", state_delta={"page": 1}),
    ),
    _case(
        "shared_state_changes",
        "A session sees later changes to the user: and app: state that it started with",
        _set({"user:card": "a", "app:open": "b", "user:name": "c", "app:town": "d"}),
        _another("later"),
        _set({"user:card": "e", "app:open": "f"}),
        _read("later"),
        _set({"user:name": "g", "app:town": "h"}, "later"),
    ),
    _case(
        "memory_of_each_author",
        "Memory finds the agent's words too, anywhere in a long text",
        _user("What is new?"),
        _agent("Many books. " * 200 + "And two atlases."),
        _STORE,
        _search("atlases"),
    ),
    _case(
        "state_in_any_event",
        "State is set by events of any kind",
        _user("Renew it.", state_delta={"asked": True}),
        replace(_call("call-1", {}), state_delta={"calls": 1}),
        replace(_result("call-1", {}), state_delta={"results": 1}),
        _agent("Done.", state_delta={"asked": False}),
    ),
    _case(
        "busy_day",
        "Two sessions are written, read, reloaded, listed and deleted in turn",
        _another("other"),
        *_turns(2),
        _user("Elsewhere", session_ref="other"),
        _read(limit=2),
        _RELOAD,
        *_turns(1, start=3),
        _LIST,
        _read("other"),
        _delete("other"),
        _read("other"),
        _LIST,
        _another("other"),
        _user("Anew", session_ref="other"),
        _LIST,
        _read("other"),
        _read(limit=2),
        *_turns(1, start=4),
    ),
    _case(
        "expiry",
        "A session does not expire",
        Operation("check_expiry"),
        _user("Hello"),
        Operation("check_expiry"),
    ),
    _case(
        "deletion_and_event_ids",
        "A new session may use the event ids of a deleted one",
        _user("Old", event_id="request-1"),
        _read(),
        _delete(),
        _START,
        _read(),
        _user("New", event_id="request-1"),
    ),
    _case(
        "deletion_and_summary",
        "A new session has neither the summary nor the archive of a deleted one with its id",
        *_turns(1),
        _SUMMARIZE,
        _delete(),
        _START,
    ),
    _case(
        "summary_per_user",
        "A summary stays with its user and its app, though others use the session's id",
        _another("visit", user="stranger"),
        _another("visit", app="museum"),
        *_turns(1),
        _user("Another user's", user_id="stranger"),
        _user("Another app's", app_name="museum"),
        _SUMMARIZE,
        Operation("create_summary", user_id="stranger", summary_text="Of a stranger"),
        Operation("create_summary", app_name="museum", summary_text="Of the museum"),
    ),
    _case(
        "retry_after_summary",
        "A retry does not bring back an event that a summary replaced",
        _user("Reserve the atlas.", event_id="request-1"),
        _SUMMARIZE,
        _RELOAD,
        _user("Reserve the atlas.", event_id="request-1"),
    ),
    _case(
        "mixed_reads",
        "A limited read counts events, of whatever kind, in its own session",
        _another("other"),
        *_mixed_turns(),
        *_mixed_turns("other"),
        *(_read(limit=limit) for limit in (6, 12, 102, 1000)),
    ),
    _case(
        "mixed_deletion",
        "Deleting takes all of a long session, and nothing of one with the same event ids",
        _another("other"),
        *_mixed_turns(),
        *_mixed_turns("other"),
        _delete("other"),
        _another("other"),
        _read("other"),
    ),
    _case(
        "mixed_summary",
        "A long summary comes back whole, with the state and an archive of events of any kind",
        *_mixed_turns(),
        Operation("create_summary", summary_text=_LONG_SUMMARY),
    ),
    _case(
        "mixed_compaction",
        "Compactions leave the state, events of any kind, other sessions and each other",
        _another("other"),
        _user("Theirs", session_ref="other"),
        *_mixed_turns(),
        Operation("compact"),
        _user("And now?", invocation_id="later"),
        Operation("compact", summary_text=_LONG_SUMMARY),
        _read("other"),
        _read(limit=2),
        reopen=True,
    ),
    _case(
        "memory_of_many_sessions",
        "Memory has a hit from each session, whatever the events' ids, and after a deletion",
        *(_another(name) for name in _WEEKDAYS),
        *(_user(f"An atlas on {name}", event_id="first", session_ref=name) for name in _WEEKDAYS),
        *(replace(_STORE, session_ref=name) for name in _WEEKDAYS),
        _STORE,
        _search("atlas"),
        _delete("Monday"),
        _search("atlas"),
        reopen=True,
    ),
    _case(
        "nothing_to_read",
        "An empty session, a deleted one and a user without any can be read and listed",
        _read(limit=2),
        _another("theirs", user="stranger"),
        _delete("theirs"),
        _read("theirs", limit=2),
        replace(_LIST, user_id="stranger"),
    ),
    _case(
        "state_and_clock",
        "The last write of a key wins, though its time is earlier or the same",
        _another("other"),
        replace(_set({"page": 1, "line": 1}, "other"), timestamp=_NOON + 5),
        replace(_set({"page": 2}, "other"), timestamp=_NOON + 5),
        replace(_set({"line": 2}, "other"), timestamp=_NOON),
        _read("other"),
    ),
    _case(
        "memory_words",
        "Memory finds a word of any script or length, in any part, each time it is asked",
        _search("ox"),
        Operation("append_event", parts=[{"text": "An ox"}, {"text": "in the Café: книга"}]),
        _STORE,
        *(_search(words) for words in ("ox", "Café", "книга", "in the", "ox")),
    ),
    _case(
        "reads_of_each_write",
        "A read or a list has what came just before it, whoever wrote it",
        _read(),
        _LIST,
        _agent("From elsewhere", second_writer=True),
        _read(),
        _RELOAD,
        _set({"page": 1, "line": 1}),
        _read(),
        _RELOAD,
        Operation("update_state", state_delta={"page": 2}, second_writer=True),
        _read(),
        _another("other"),
        _LIST,
        _RELOAD,
        _set({"page": 1}),
    ),
    _case(
        "shared_state_of_two_writers",
        "No write undoes the user: and app: state that another process wrote meanwhile",
        _another("other"),
        _set({"user:card": "a", "app:open": "b"}),
        replace(_set({"user:name": "c", "app:town": "d"}, "other"), second_writer=True),
        _set({"user:card": "e", "app:open": "f"}),
    ),
    _case(
        "retry_by_second_writer",
        "A write that another process retries is stored once",
        _user("Reserve the atlas.", event_id="request-1"),
        _user("Reserve the atlas.", event_id="request-1", second_writer=True),
    ),
    _case(
        "limited_read_and_clock",
        "A limited read has the events written last, whatever their times",
        _another("other"),
        *(_user(f"Note {n}", timestamp=_NOON + n, session_ref="other") for n in (9, 5, 1)),
        _read("other", limit=2),
    ),
    _case(
        "late_shared_state",
        "user: and app: state that is first set late is in each read of old and new sessions",
        _another("earlier"),
        *_turns(2),
        _set({"user:card": "a"}),
        _set({"app:open": "b"}),
        _another("later"),
        *(_read(name, limit=limit) for name in ("earlier", "later") for limit in (None, 1)),
        _LIST,
    ),
    *SWEEPS,
]
# The frameworks' Redis services rewrite a session at each write, and take minutes over this.
THOUSAND_EVENTS = _case("thousand_events", "No cap of 1,000 rows cuts a session", *_turns(505))

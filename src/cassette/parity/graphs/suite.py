"""The built-in cases for LangGraph. Each is about one thing, so a mismatch names it."""

from functools import partial

from cassette.parity.operations import Case, Operation, built_in_case
from cassette.values.json import Json

_STATE = Operation("get_state")
_HISTORY = Operation("get_history")
_GET = Operation("get_item")
_NEXT_SECOND = Operation("next_second")
_NAN = {"$float": "nan"}
_UUID = {"$uuid": "6f1c2d3e-4a5b-4c6d-8e7f-901234567890"}
_DATE = {"$date": "2026-01-31"}
_AWKWARD = {
    "text": "  naïve 图书馆 📚\r\n'; -- %s \\u0041",
    "nothing": None,
    "flag": True,
    "tenth": 0.1 + 0.2,
    "digits": "007",
    "a.b": [[], {}, [None]],
}
_case = partial(built_in_case, [])


def _run(value: Json = "atlas", **fields: Json) -> Operation:
    return Operation("run_graph", value=value, **fields)


def _put(value: Json, key: str = "item", **fields: Json) -> Operation:
    return Operation("put_item", key=key, value=value, **fields)


def _search(**fields: Json) -> Operation:
    return Operation("search_items", **fields)


def _state_value(name: str, what: str, *values: Json) -> Case:
    operations = []
    for value in values:
        operations += [_run(value), _STATE]
    return _case(f"graph_{name}", f"State keeps {what}", *operations)


def _history_filter(name: str, description: str, metadata: Json, wanted: Json) -> Case:
    put = Operation("put_checkpoint", metadata=metadata)
    return _case(
        f"history_{name}", description, _run(), put, Operation("get_history", filter=wanted)
    )


def _deletion(name: str, what: str, thread_id: Json) -> Case:
    return _case(
        f"delete_{name}",
        f"A thread whose id is {what} is deleted, and no other",
        _run(thread_id=thread_id),
        _run("kept"),
        Operation("delete_thread", thread_id=thread_id),
        Operation("get_state", thread_id=thread_id),
        _STATE,
    )


def _item_value(name: str, what: str, value: Json) -> Case:
    return _case(f"item_{name}", f"An item keeps {what}", _put({"field": value}), _GET)


def _item_filter(name: str, description: str, value: Json, *filters: Json) -> Case:
    searches = [_search(filter=wanted) for wanted in filters]
    return _case(f"search_{name}", description, _put(value), *searches)


_SAVER_CASES = [
    _case("graph_runs", "Two runs leave their history", _run(), _run("map"), _STATE, _HISTORY),
    _case(
        "graph_threads",
        "One thread stays out of another",
        _run("mine"),
        _run("not mine", thread_id="thread2"),
        _HISTORY,
    ),
    _case(
        "graph_resume",
        "An interrupted run waits, also for a new saver, and goes on with its answer",
        _run(interrupt=True),
        _STATE,
        Operation("resume_graph", value="yes"),
        _STATE,
        _HISTORY,
        reopen=True,
    ),
    _case(
        "graph_fork",
        "A fork starts from an earlier checkpoint, and leaves the others as they were",
        _run(),
        _run("map"),
        Operation("fork_graph", step=1, value="globe"),
        _STATE,
        _run("chart"),
        _HISTORY,
    ),
    _state_value("awkward_values", "JSON exactly", _AWKWARD, "", 0, False, "x" * 1_000_000),
    _state_value("enum", "an Enum", {"$enum": "red"}),
    _state_value("floats", "1e22 and -0.0", {"$float": "1e22"}, {"$float": "-0.0"}),
    _state_value("nan", "NaN, or refuses it", _NAN),
    _state_value("nul", "a NUL", "before\0after"),
    _state_value("surrogate", "half of a surrogate pair, or refuses it", {"$text": "a\\ud83d"}),
    _case(
        "history_filters",
        "History is filtered by source, step and a run's metadata, newest first",
        _run(metadata={"reader": "ann"}),
        _run("map", metadata={"reader": "bo"}),
        Operation("get_history", filter={"source": "input"}),
        Operation("get_history", filter={"step": 1}),
        Operation("get_history", filter={"reader": "ann"}, limit=2),
        Operation("get_history", filter={"reader": "nobody"}),
    ),
    _history_filter(
        "key_order",
        "A filter finds an equal object, whatever the order of its keys",
        {"loan": {"days": 3, "copy": 1}},
        {"loan": {"copy": 1, "days": 3}},
    ),
    _history_filter(
        "non_ascii", "A filter finds an equal list", {"tags": ["图"]}, {"tags": ["图"]}
    ),
    _history_filter("dotted_key", "A filter finds a key with a dot", {"a.b": 1}, {"a.b": 1}),
    _history_filter("spaced_key", "A filter finds a key with a space", {"a b": 1}, {"a b": 1}),
    _history_filter("nan", "NaN in metadata does not break a filter", {"x": _NAN}, {"step": 0}),
    _history_filter("date", "Metadata keeps a date, or refuses it", {"due": _DATE}, {"step": 2}),
    _history_filter("contained", "A filter that is part of a value", {"n": [1, 2]}, {"n": [1]}),
    _history_filter("one_for_true", "The filter 1 on true", {"open": True}, {"open": 1}),
    _history_filter("absent", "The filter null on an absent key", {}, {"due": None}),
    _deletion("thread", "a string", "other"),
    _deletion("int_thread", "a number", 7),
    _deletion("uuid_thread", "a UUID", _UUID),
    _case(
        "list_subgraph",
        "The order of a thread's and its subgraph's checkpoints",
        _run(subgraph=True),
        Operation("list_checkpoints"),
    ),
    _case(
        "list_all_threads",
        "Which checkpoint comes first among all threads",
        _run("older"),
        _run("newer", thread_id="thread2"),
        Operation("list_checkpoints", thread_id=None, limit=1),
    ),
    _case(
        "list_int_thread",
        "Asking the saver itself for a thread by a number",
        _run(thread_id=7),
        Operation("list_checkpoints", thread_id=7),
    ),
    _case(
        "repeated_writes",
        "Which answer stays when a task's writes are put again",
        _run(),
        Operation("put_writes", value={"value": 1, "__resume__": "old"}),
        Operation("put_writes", value={"value": 1, "__resume__": "new"}),
    ),
]

_STORE_CASES = [
    _case(
        "item_overwrite",
        "An item is replaced whole, and deleted alone",
        _put({"title": "atlas", "days": 3}),
        _put({"title": "globe"}, "other"),
        _put({"title": "map"}),
        _GET,
        Operation("delete_item"),
        _GET,
        _search(),
        reopen=True,
    ),
    _item_value("awkward_values", "JSON exactly", _AWKWARD),
    _item_value("nul", "a NUL", "before\0after"),
    _item_value("nan", "NaN and infinity, or refuses them", [_NAN, {"$float": "inf"}]),
    _item_value("huge_number", "2**70, or refuses it", 2**70),
    _item_value("int_keys", "keys that are numbers, or refuses them", {"$map": [[1, "one"]]}),
    _item_value("date", "a date and a UUID, or refuses them", [_DATE, _UUID]),
    _item_value("tuple", "a tuple, or refuses it", {"$tuple": [1, 2]}),
    _case(
        "item_changed_after_put",
        "Changing a value after `put` leaves the item alone",
        _put({"loan": {"title": "atlas"}}, mutate=True),
        _GET,
    ),
    _case(
        "item_changed_after_get",
        "Changing what `get` returned leaves the item alone",
        _put({"title": "atlas"}),
        Operation("get_item", mutate=True),
        _GET,
    ),
    _case(
        "item_created_at",
        "An overwrite keeps the time of creation",
        _put({"loans": 1}),
        _NEXT_SECOND,
        _put({"loans": 2}),
        Operation("check_created_at"),
    ),
    _case(
        "search_prefixes",
        "A prefix matches whole labels, as they are written",
        *(_put({}, namespace=[label, "notes"]) for label in ("u1", "u10", "U1", "u_", "u%")),
        *(_search(namespace=[label]) for label in ("u1", "u_", "u%")),
        Operation("list_namespaces", namespace=["u1"]),
    ),
    _case(
        "search_pages",
        "Pages hold each of 25 items once",
        *(_put({"shelf": shelf}, f"book{shelf}") for shelf in range(25)),
        _search(page_size=10),
    ),
    _case(
        "search_order",
        "Which item fills a page",
        _put({}, "older"),
        _NEXT_SECOND,
        _put({}, "newer"),
        _search(limit=1),
    ),
    _item_filter(
        "equality",
        "A filter finds an equal value, and no other",
        {"title": "atlas", "days": 3},
        {"title": "atlas", "days": 3},
        {"title": "Atlas"},
        {"days": {"$ne": 3}},
    ),
    _item_filter("greater", "10 is greater than 9", {"days": 10}, {"days": {"$gt": 9}}),
    _item_filter("not_greater", "9 is not greater than 10", {"days": 9}, {"days": {"$gt": 10}}),
    _item_filter("later", "$gt on a date's text", {"due": "2026-02"}, {"due": {"$gt": "2026-01"}}),
    _item_filter("nested", "A filter finds an equal object", {"a": {"b": 1}}, {"a": {"b": 1}}),
    _item_filter("null", "Null is not 1", {"days": None}, {"days": {"$ne": 1}}),
    _item_filter("absent", "Filters on an absent field", {}, {"n": {"$ne": 1}}, {"n": None}),
    _item_filter("one_for_true", "The filter 1 on true", {"open": True}, {"open": 1}),
    _item_filter("dotted_key", "A filter finds a key with a dot", {"a.b": 1}, {"a.b": 1}),
    _item_filter("non_ascii_key", "A filter finds a Chinese key", {"用户": 1}, {"用户": 1}),
    _case(
        "namespace_after_delete",
        "A namespace goes with its last item",
        _put({}, namespace=["loans"]),
        Operation("delete_item", namespace=["loans"]),
        Operation("list_namespaces"),
    ),
    _case(
        "namespace_after_get",
        "Asking for an absent item makes no namespace",
        Operation("get_item", namespace=["loans"]),
        Operation("list_namespaces"),
    ),
]

GRAPH_SUITE = [*_SAVER_CASES, *_STORE_CASES]

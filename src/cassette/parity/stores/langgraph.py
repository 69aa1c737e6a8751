"""LangGraph's threads, each as its history, and the items of its store."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import ormsgpack
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from cassette.parity.langgraph import sqlite_file
from cassette.parity.stores.folder import Sink, Stored, refuse_apps, sqlite_uri
from cassette.values.json import Json

_THREADS = "SELECT DISTINCT thread_id FROM checkpoints"
_ITEMS = "SELECT prefix, key, CAST(value AS TEXT) FROM store"


def read(target: str, apps: list[str], sink: Sink) -> None:
    refuse_apps(apps)
    file = sqlite_file(target)
    serializer = JsonPlusSerializer(__unpack_ext_hook__=_fields_of_object)
    if file is None:
        _read_postgres(target, serializer, sink)
    else:
        _read_sqlite(file, serializer, sink)


def _read_sqlite(file: str, serializer: Any, sink: Sink) -> None:
    from langgraph.checkpoint.sqlite import SqliteSaver

    with closing(sqlite3.connect(sqlite_uri(file), uri=True)) as connection:
        saver = SqliteSaver(connection, serde=serializer)
        # Setting up would write, so the saver is told what it would have found.
        saver.is_setup = True
        columns = [column[1] for column in connection.execute("PRAGMA table_info(writes)")]
        saver._has_task_path = "task_path" in columns
        connection.execute("BEGIN")
        tables = [name for [name] in connection.execute("SELECT name FROM sqlite_master")]
        _read_tables(tables, connection.execute, saver, sink)


def _read_postgres(url: str, serializer: Any, sink: Sink) -> None:
    import psycopg
    from langgraph.checkpoint.postgres import PostgresSaver

    with psycopg.connect(url) as connection:
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

        def rows(query: str) -> Iterator[Any]:
            # A named cursor leaves the rows on the server until they are needed.
            with connection.cursor(name="snapshot") as cursor:
                yield from cursor.execute(query)

        visible = "SELECT relname FROM pg_class WHERE pg_table_is_visible(oid)"
        tables = [name for [name] in connection.execute(visible)]
        _read_tables(tables, rows, PostgresSaver(connection, serde=serializer), sink)


def _read_tables(tables: list[str], rows: Any, saver: Any, sink: Sink) -> None:
    def count(query: str) -> int:
        [[number]] = rows(f"SELECT count(*) FROM ({query}) AS counted")
        return int(number)

    if "checkpoints" in tables:
        total = count(_THREADS)
        sink("thread", (_thread(saver, thread_id) for [thread_id] in rows(_THREADS)), total)
    if "store" in tables:
        total = count(_ITEMS)
        sink("item", (_item(*row) for row in rows(_ITEMS)), total)


def _thread(saver: Any, thread_id: str) -> Stored:
    """The checkpoints in the form of `get_state_history`, newest first, subgraphs' included."""
    history = [
        {
            "values": found.checkpoint["channel_values"],
            "config": found.config,
            "metadata": found.metadata,
            "created_at": found.checkpoint["ts"],
            "parent_config": found.parent_config,
            "channel_versions": found.checkpoint["channel_versions"],
            "versions_seen": found.checkpoint["versions_seen"],
            "pending_writes": sorted(found.pending_writes, key=lambda write: write[0]),
        }
        for found in saver.list({"configurable": {"thread_id": thread_id}})
    ]
    return Stored(("thread", thread_id), _with_text_keys(history))


def _with_text_keys(value: Any) -> Json:
    """A saver takes keys that JSON does not, such as tuples."""
    if isinstance(value, dict):
        return {str(key): _with_text_keys(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_with_text_keys(member) for member in value]
    return value


def _item(prefix: str, key: str, value: str) -> Stored:
    content = {"namespace": prefix.split("."), "key": key, "value": json.loads(value)}
    return Stored(("item", prefix, key), content)


def _fields_of_object(_: int, data: bytes) -> Json:
    """An object as the data that it was saved with, so that no class is imported or called.

    The name of its class stays, since a program that cannot import the class copies a bare dict.
    """
    saved = ormsgpack.unpackb(data, ext_hook=_fields_of_object, option=ormsgpack.OPT_NON_STR_KEYS)
    # Its module and its class come first.
    match saved:
        case ["builtins", "set" | "frozenset" as name, members]:
            # Each process saves a set in another order.
            return {"__class__": name, "value": sorted(members, key=repr)}
        case [str(), str() as name, dict() as fields, *_]:
            return {"__class__": name, **fields}
        case [str(), str() as name, value, *_]:
            return {"__class__": name, "value": value}
    return saved

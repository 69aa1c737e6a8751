"""Reads SQL tables in one transaction that cannot write, a page of sessions at a time."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from operator import ge, gt, le, lt
from typing import Any, TypeVar

from sqlalchemy import and_, create_engine, func, inspect, make_url, select, text, tuple_
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from cassette.errors import CassetteError
from cassette.parity.backend import SessionKey
from cassette.parity.databases import SqlTables
from cassette.parity.stores.folder import Sink, Stored, sqlite_uri
from cassette.parity.stores.shared_state import SHARED_STATE, merged_state, stored_state
from cassette.values.json import Json

_PAGE = 100
_MYSQL = ("mysql", "mariadb")

T = TypeVar("T")


async def read_only(url: str, work: Callable[[Any], T]) -> T:
    """Call `work` with a connection that sees the database as it is at one moment."""
    parsed = make_url(url)
    dialect = parsed.get_backend_name()
    if dialect == "sqlite":
        uri = sqlite_uri(parsed.database or "")
        engine = create_engine("sqlite://", creator=lambda: sqlite3.connect(uri, uri=True))
        try:
            with engine.connect() as connection:
                connection.exec_driver_sql("BEGIN")
                return work(connection)
        finally:
            engine.dispose()
    if dialect not in ("postgresql", *_MYSQL):
        raise CassetteError(f"there is no way here to keep a connection to {dialect} from writing")

    def guarded(connection: Any) -> T:
        # In MySQL, a statement that changes a table's form would end a mere transaction's guard.
        scope = "SESSION TRANSACTION" if dialect in _MYSQL else "TRANSACTION"
        connection.exec_driver_sql(f"SET {scope} ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        return work(connection)

    database = SqlTables(url)
    try:
        return await database.in_transaction(guarded)
    finally:
        await database.close()


def columns_of(connection: Any, table: str) -> set[str]:
    inspector = inspect(connection)
    if not inspector.has_table(table):
        raise CassetteError(f"it has no table `{table}`, so it is not this framework's store")
    return {column["name"] for column in inspector.get_columns(table)}


def has_rows(connection: Any, table: str) -> bool:
    """False too if there is no such table, or the user may not read it."""
    with suppress(DBAPIError), connection.begin_nested():
        return connection.scalar(text(f"SELECT 1 FROM {table} LIMIT 1")) is not None
    return False


def pages(connection: Any, keys: list[Any], *conditions: Any) -> Iterator[list[tuple[Any, ...]]]:
    """The values of these unique columns, in order, a page at a time."""
    query = select(*keys).where(*conditions).order_by(*keys).limit(_PAGE)
    page = connection.execute(query).all()
    while page:
        yield [tuple(row) for row in page]
        page = connection.execute(query.where(_compared(connection, keys, gt, page[-1]))).all()


def within(connection: Any, keys: list[Any], page: list[tuple[Any, ...]]) -> list[Any]:
    """The conditions for the rows of a page. A query a page spares a scan for each session."""
    return [_compared(connection, keys, ge, page[0]), _compared(connection, keys, le, page[-1])]


def _compared(connection: Any, keys: list[Any], operator: Any, row: Any) -> Any:
    """A comparison of columns with a row, in the form for which the database uses its index."""
    if connection.dialect.name not in _MYSQL:
        return operator(tuple_(*keys), tuple(row))
    if len(keys) == 1:
        return operator(keys[0], row[0])
    strict = lt if operator is le else gt
    tie = (keys[0] == row[0]) & _compared(connection, keys[1:], operator, row[1:])
    return strict(keys[0], row[0]) | tie


def event_fields(event: Any) -> Json:
    """The fields that are set. Some tables give an empty set of tool ids for an unset one."""
    fields = event.model_dump(exclude_none=True)
    if not event.long_running_tool_ids:
        fields.pop("long_running_tool_ids", None)
    return fields


class SessionTables:
    """The four tables that tRPC-Agent and ADK both have, by the classes that map them."""

    def __init__(self, sessions: Any, events: Any, user_states: Any, app_states: Any) -> None:
        self._sessions = sessions
        self._events = events
        self._user_states = user_states
        self._app_states = app_states

    def read(
        self,
        connection: Any,
        apps: list[str],
        sink: Sink,
        sections: Callable[[Any, list[Any]], dict[str, Json]],
    ) -> None:
        """`sections` gives a session's lists of events, from its row and its events' rows."""
        with Session(connection, autoflush=False) as reader:
            count = select(func.count()).select_from(self._sessions)
            total = reader.scalar(count.where(*_of_apps(self._sessions, apps)))
            sink("session", self._stored(reader, apps, sections), total)
            users = self._without_sessions(reader, apps, self._user_states, "app_name", "user_id")
            sink(SHARED_STATE, users, None)
            of_apps = self._without_sessions(reader, apps, self._app_states, "app_name")
            sink(SHARED_STATE, of_apps, None)

    def _without_sessions(
        self, reader: Any, apps: list[str], states: Any, *owner: str
    ) -> Iterator[Stored]:
        """The states of one table that no session's file holds."""
        keys = [getattr(states, name) for name in owner]
        has_session = (
            select(self._sessions.id).where(_same(self._sessions, states, *owner)).exists()
        )
        wanted = [~has_session, *_of_apps(states, apps)]
        query = select(states.state, *keys).where(*wanted)
        for page in pages(reader.bind, keys, *wanted):
            for state, *names in reader.execute(
                query.where(*within(reader.bind, keys, page))
            ).all():
                if state:
                    yield stored_state(state, *names)

    def _stored(self, reader: Any, apps: list[str], sections: Any) -> Iterator[Stored]:
        """Tables are joined by the database, since MySQL takes the user `Ann` for `ann`."""
        sessions, users, app_states = self._sessions, self._user_states, self._app_states
        keys = [sessions.app_name, sessions.user_id, sessions.id]
        with_states = (
            select(sessions, users.state, app_states.state)
            .outerjoin(users, _same(users, sessions, "app_name", "user_id"))
            .outerjoin(app_states, _same(app_states, sessions, "app_name"))
        )
        for page in pages(reader.bind, keys, *_of_apps(sessions, apps)):
            in_page = [*within(reader.bind, keys, page), *_of_apps(sessions, apps)]
            events = self._events_of(reader, keys, in_page)
            for row, user_state, app_state in reader.execute(with_states.where(*in_page)).all():
                key = SessionKey(row.app_name, row.user_id, row.id)
                state = merged_state(row.state, user_state, app_state)
                content = {**key._asdict(), **sections(row, events[key]), "state": state}
                yield Stored(tuple(key), content)
            reader.expunge_all()

    def _events_of(self, reader: Any, keys: list[Any], in_page: list[Any]) -> dict[Any, list[Any]]:
        events, sessions = self._events, self._sessions
        is_own = _same(events, sessions, "app_name", "user_id") & (events.session_id == sessions.id)
        rows = reader.execute(select(events, *keys).join(sessions, is_own).where(*in_page))
        found = defaultdict(list)
        # Events of one instant go by id, since databases differ in how they would order them.
        for event, *key in sorted(rows, key=lambda row: (row[0].timestamp, row[0].id)):
            found[tuple(key)].append(event)
        return found


def _of_apps(table: Any, apps: list[str]) -> list[Any]:
    return [table.app_name.in_(apps)] if apps else []


def _same(a: Any, b: Any, *columns: str) -> Any:
    return and_(*(getattr(a, name) == getattr(b, name) for name in columns))

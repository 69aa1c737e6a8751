"""Google ADK's sessions: in its SQLite service's tables, either schema of its other, or Redis."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from google.adk.events import Event
from google.adk.sessions import Session
from google.adk.sessions.schemas import v0, v1
from redis import Redis
from sqlalchemy import JSON, Column, Float, String, inspect
from sqlalchemy.orm import declarative_base

from cassette.errors import CassetteError
from cassette.parity.backend import SessionKey
from cassette.parity.databases import is_redis
from cassette.parity.redis_keys import adk_keys
from cassette.parity.stores.folder import Sink, Stored
from cassette.parity.stores.shared_state import SHARED_STATE, RedisStates, merged_state
from cassette.parity.stores.sql import (
    SessionTables,
    columns_of,
    event_fields,
    has_rows,
    read_only,
)
from cassette.values.json import Json

_MICROSECOND = 1e-6

_Table: Any = declarative_base()


class _SqliteSession(_Table):  # type: ignore[misc]
    __tablename__ = "sessions"
    app_name = Column(String, primary_key=True)
    user_id = Column(String, primary_key=True)
    id = Column(String, primary_key=True)
    state = Column(JSON)


class _SqliteEvent(_Table):  # type: ignore[misc]
    __tablename__ = "events"
    app_name = Column(String, primary_key=True)
    user_id = Column(String, primary_key=True)
    session_id = Column(String, primary_key=True)
    id = Column(String, primary_key=True)
    timestamp = Column(Float)
    event_data = Column(JSON)

    def to_event(self) -> Any:
        return Event.model_validate(self.event_data)


async def read(target: str, apps: list[str], sink: Sink) -> bool:
    if not is_redis(target):
        return await read_only(target, lambda connection: _read_tables(connection, apps, sink))
    with Redis.from_url(target, decode_responses=True) as client:
        states = RedisStates(client, adk_keys, "string", lambda key: _state(client.get(key)))
        sink("session", _in_redis(client, apps, states), None)
        sink(SHARED_STATE, states.without_sessions(apps), None)
    # ADK has no memory service for Redis.
    return False


def _read_tables(connection: Any, apps: list[str], sink: Sink) -> bool:
    _tables(connection).read(connection, apps, sink, _sections_of_rows)
    return has_rows(connection, "memory_events")


def _tables(connection: Any) -> SessionTables:
    """The tables tell which service wrote them, whichever driver the URL names."""
    if "conversation_count" in columns_of(connection, "sessions"):
        raise CassetteError("its table `sessions` is tRPC-Agent's, and not ADK's")
    schema = v1 if "event_data" in columns_of(connection, "events") else v0
    states = schema.StorageUserState, schema.StorageAppState
    for column in inspect(connection).get_columns("events"):
        if column["name"] == "timestamp" and isinstance(column["type"], Float):
            return SessionTables(_SqliteSession, _SqliteEvent, *states)
    return SessionTables(schema.StorageSession, schema.StorageEvent, *states)


def _sections_of_rows(_: Any, rows: list[Any]) -> dict[str, Json]:
    events = []
    for row in rows:
        event = event_fields(row.to_event())
        # ADK returns the time in the event's JSON, but sorts and filters by this copy of it.
        column = _seconds(row.timestamp)
        if hasattr(row, "event_data") and abs(column - event["timestamp"]) > _MICROSECOND:
            event["timestamp_column"] = column
        events.append(event)
    return {"events": events}


def _seconds(time: datetime | float) -> float:
    if isinstance(time, datetime):
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return time


def _state(text: Any) -> Json:
    return json.loads(text or "{}")


def _in_redis(client: Any, apps: list[str], states: RedisStates) -> Iterator[Stored]:
    for name in client.scan_iter("adk:session:*", count=1000):
        text = client.get(name)
        if text is None or name.startswith(("adk:session:user_state:", "adk:session:app_state:")):
            continue
        session = Session.model_validate_json(text)
        key = SessionKey(session.app_name, session.user_id, session.id)
        states.note(key)
        if apps and key.app_name not in apps:
            continue
        keys = adk_keys(key)
        shared = [_state(state) for state in client.mget(keys[1:])]
        events = [event_fields(event) for event in session.events]
        state = merged_state(session.state, *shared)
        yield Stored(tuple(key), {**key._asdict(), "events": events, "state": state})

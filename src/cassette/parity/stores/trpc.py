"""tRPC-Agent's sessions. Its own `get_session` stamps what it reads, so rows are read."""

from collections.abc import Iterator
from typing import Any

from redis import Redis
from trpc_agent_sdk.events import Event
from trpc_agent_sdk.sessions import Session
from trpc_agent_sdk.sessions import _sql_session_service as tables

from cassette.errors import CassetteError
from cassette.parity.backend import SessionKey
from cassette.parity.databases import is_redis
from cassette.parity.redis_keys import trpc_keys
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


async def read(target: str, apps: list[str], sink: Sink) -> bool:
    if not is_redis(target):
        return await read_only(target, lambda connection: _read_tables(connection, apps, sink))
    with Redis.from_url(target, decode_responses=True) as client:
        states = RedisStates(client, trpc_keys, "hash", client.hgetall)
        sink("session", _in_redis(client, apps, states), None)
        sink(SHARED_STATE, states.without_sessions(apps), None)
        return any(client.scan_iter("memory:*/*:*", count=1000, _type="list"))


def _read_tables(connection: Any, apps: list[str], sink: Sink) -> bool:
    if "conversation_count" not in columns_of(connection, "sessions"):
        raise CassetteError("its table `sessions` is not tRPC-Agent's")
    mapped = SessionTables(
        tables.StorageSession,
        tables.SessionStorageEvent,
        tables.StorageUserState,
        tables.StorageAppState,
    )
    mapped.read(connection, apps, sink, _sections_of_rows)
    return has_rows(connection, "mem_events")


def _sections_of_rows(session: Any, events: list[Any]) -> dict[str, Json]:
    historical = [Event.model_validate(event) for event in session.historical_events or []]
    return _sections([row.to_event() for row in events], historical)


def _sections(events: list[Any], historical: list[Any]) -> dict[str, Json]:
    return {"events": list(map(_event, events)), "historical_events": list(map(_event, historical))}


def _event(event: Any) -> Json:
    """An event with its time as SQL keeps it, so that a true copy from Redis has the same."""
    return {**event_fields(event), "timestamp": round(event.timestamp, 6)}


def _in_redis(client: Any, apps: list[str], states: RedisStates) -> Iterator[Stored]:
    for name in client.scan_iter("session:*", count=1000, _type="string"):
        text = client.get(name)
        # It may have expired since, and other programs like this prefix too.
        if text is None or '"save_key"' not in text:
            continue
        session = Session.model_validate_json(text)
        key = SessionKey(session.app_name, session.user_id, session.id)
        states.note(key)
        if apps and key.app_name not in apps:
            continue
        keys = trpc_keys(key)
        shared = client.hgetall(keys.user_state), client.hgetall(keys.app_state)
        sections = _sections(session.events, session.historical_events)
        state = merged_state(session.state, *shared)
        yield Stored(tuple(key), {**key._asdict(), **sections, "state": state})

"""OpenAI Agents' sessions, each a list of items."""

import json
from collections.abc import Iterator
from typing import Any

from redis import Redis
from sqlalchemy import column, func, select, table

from cassette.parity.databases import is_redis
from cassette.parity.redis_keys import agents_key
from cassette.parity.stores.folder import Sink, Stored, refuse_apps
from cassette.parity.stores.sql import columns_of, pages, read_only, within
from cassette.values.json import Json

_SESSIONS = table("agent_sessions", column("session_id"))
_MESSAGES = table("agent_messages", column("id"), column("session_id"), column("message_data"))


async def read(target: str, apps: list[str], sink: Sink) -> None:
    refuse_apps(apps)
    if is_redis(target):
        with Redis.from_url(target, decode_responses=True) as client:
            sink("session", _in_redis(client), None)
    else:
        await read_only(target, lambda connection: _read_tables(connection, sink))


def _read_tables(connection: Any, sink: Sink) -> None:
    columns_of(connection, _SESSIONS.name)
    total = connection.scalar(select(func.count()).select_from(_SESSIONS))
    sink("session", _in_tables(connection), total)


def _in_tables(connection: Any) -> Iterator[Stored]:
    owner = _MESSAGES.c.session_id
    query = select(owner, _MESSAGES.c.message_data).order_by(_MESSAGES.c.id)
    for page in pages(connection, [_SESSIONS.c.session_id]):
        texts: dict[str, list[str]] = {name: [] for [name] in page}
        for name, text in connection.execute(query.where(*within(connection, [owner], page))):
            texts.setdefault(name, []).append(text)
        for name, items in texts.items():
            yield _stored(name, items)


def _in_redis(client: Any) -> Iterator[Stored]:
    prefix, suffix = agents_key("*").split("*")
    for key in client.scan_iter(agents_key("*"), count=1000, _type="list"):
        yield _stored(key.removeprefix(prefix).removesuffix(suffix), client.lrange(key, 0, -1))


def _stored(name: str, texts: list[str]) -> Stored:
    return Stored((name,), {"session_id": name, "items": [_item(text) for text in texts]})


def _item(text: str) -> Json:
    """A damaged item stays, as its text. The framework would pass over it in silence."""
    try:
        return json.loads(text)
    except ValueError:
        return text

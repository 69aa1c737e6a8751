"""Fills stores with the same sessions through a framework's own services, as a program would.

Arguments: the framework, the number of sessions, and the stores' URLs. With LEFTOVERS set, a store
also gets the state of deleted sessions, and long-term memory if the framework can keep it there.
"""

import asyncio
import os
import sys

os.environ |= {"OTEL_SDK_DISABLED": "true", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
os.environ |= {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING_V2": "false"}
LEFTOVERS = "LEFTOVERS" in os.environ


def async_url(url):
    return url.replace("postgres:", "postgresql+asyncpg:")


def events_of(number):
    call = {"function_call": {"id": "c1", "name": "find", "args": {"title": "图", "n": number}}}
    result = {"function_response": {"id": "c1", "name": "find", "response": {"copies": 0.5}}}
    image = {"inline_data": {"mime_type": "image/png", "data": b"\x89PNG\xff\xfe"}}
    for place, part in enumerate([{"text": f"Question {number}"}, call, result, image]):
        yield {
            "id": f"e{number}-{place}",
            "invocation_id": f"i{number}",
            "author": "agent" if place else "user",
            "timestamp": 1_767_268_800.123456 + number * 10 + place,
            "content": {"role": "model" if place else "user", "parts": [part]},
            "actions": {"state_delta": {"page": place}},
        }


async def leave_state(service):
    owners = [("app0", f"chat:{number}", {"user:plan": "gold"}) for number in range(101)]
    owners += [("app0", "stateless", {}), ("old:app", "ann", {"user:a": "b", "app:c": "d"})]
    for app, user, state in owners:
        key = {"app_name": app, "user_id": user, "session_id": "deleted"}
        await service.create_session(**key, state=dict(state))
        await service.delete_session(**key)


async def fill_sessions(service, event_type, count, state, remember):
    for number in range(count):
        key = {"app_name": f"app{number % 2}", "user_id": f"u/{number % 7}"}
        session = await service.create_session(**key, session_id=f"s{number}", state=dict(state))
        for event in events_of(number):
            await service.append_event(session, event_type(**event))
    if LEFTOVERS:
        await leave_state(service)
        await remember(session)
    if hasattr(service, "close"):
        await service.close()


async def adk(url, count):
    from google.adk.events import Event
    from google.adk.integrations.redis import RedisSessionService, RedisSessionServiceConfig
    from google.adk.memory import SqliteMemoryService
    from google.adk.sessions import DatabaseSessionService
    from google.adk.sessions.sqlite_session_service import SqliteSessionService

    if url.startswith("redis"):
        service = RedisSessionService(RedisSessionServiceConfig(uri=url))
    elif url.startswith("sqlite:"):
        service = SqliteSessionService(url)
    else:
        service = DatabaseSessionService(async_url(url))

    async def remember(session):
        if url.startswith("sqlite:"):
            memory = SqliteMemoryService(url)
            await memory.add_session_to_memory(session)
            await memory.close()

    state = {"first": 1, "user:card": "a", "app:open": [9, 17]}
    await fill_sessions(service, Event, count, state, remember)


async def trpc(url, count):
    from trpc_agent_sdk.events import Event
    from trpc_agent_sdk.memory import RedisMemoryService, SqlMemoryService
    from trpc_agent_sdk.sessions import RedisSessionService, SqlSessionService

    url = url.replace("postgres:", "postgresql+psycopg:")
    if url.startswith("redis"):
        service = RedisSessionService(url, is_async=True)
    else:
        service = SqlSessionService(url)

    async def remember(session):
        if url.startswith("redis"):
            memory = RedisMemoryService(url, is_async=True, enabled=True)
        else:
            memory = SqlMemoryService(url, enabled=True)
        await memory.store_session(session)
        await memory.close()

    await fill_sessions(service, Event, count, {"first": 1}, remember)


async def agents(url, count):
    from agents import SQLiteSession
    from agents.extensions.memory import RedisSession, SQLAlchemySession
    from sqlalchemy.ext.asyncio import create_async_engine

    engine = create_async_engine(async_url(url)) if url.startswith("postgres") else None
    for number in range(count):
        if engine:
            session = SQLAlchemySession(f"s{number}", engine=engine, create_tables=True)
        elif url.startswith("redis"):
            session = RedisSession.from_url(f"s{number}", url=url)
        else:
            session = SQLiteSession(f"s{number}", url.removeprefix("sqlite:///"))
        call = {"type": "function_call", "call_id": "c1", "name": "find", "arguments": "{}"}
        await session.add_items([{"role": "user", "content": f"Question {number}"}, call])
    if engine:
        await engine.dispose()


def langgraph(source_url, copy_url, count):
    """Ids are random, so the second store gets a copy of the first one's checkpoints."""
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.store.postgres import PostgresStore
    from langgraph.store.sqlite import SqliteStore

    file = source_url.removeprefix("sqlite:///")
    builder = StateGraph(MessagesState).add_node("reply", lambda _: {"messages": [("ai", "图")]})
    with SqliteSaver.from_conn_string(file) as old, PostgresSaver.from_conn_string(copy_url) as new:
        new.setup()
        graph = builder.add_edge(START, "reply").compile(old)
        for number in range(count):
            thread = {"thread_id": f"s{number}", "checkpoint_ns": ""}
            graph.invoke({"messages": [("user", f"Question {number}")]}, {"configurable": thread})
            for found in list(old.list({"configurable": thread})):
                parent = found.parent_config or {"configurable": thread}
                versions = found.checkpoint["channel_versions"]
                new.put(parent, found.checkpoint, found.metadata, versions)
                for task in {task for task, _, _ in found.pending_writes}:
                    writes = [write[1:] for write in found.pending_writes if write[0] == task]
                    new.put_writes(found.config, writes, task)
    for kind, target in ((SqliteStore, file), (PostgresStore, copy_url)):
        with kind.from_conn_string(target) as store:
            store.setup()
            store.put(("readers", "ann"), "likes", {"title": "图", "days": 3})


framework, count, *urls = sys.argv[1:]
if framework == "langgraph":
    langgraph(*urls, int(count))
else:
    for url in urls:
        asyncio.run(globals()[framework](url, int(count)))

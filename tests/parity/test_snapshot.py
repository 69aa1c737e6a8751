"""`cassette snapshot` on stores that the frameworks filled, and the check of a migration."""

import asyncio
import json
import shlex
import stat
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import pytest

from cassette.cli.snapshot import EXAMPLE
from support.command import run, run_json
from support.mariadb_server import mariadb_server
from support.redis_server import require_extra

SQLITE = "sqlite:///sessions.db"
# More than a page of the reader's.
SESSIONS = 120

DAMAGE = {
    "trpc": [
        "DELETE FROM events WHERE id = 'e5-3'",
        "UPDATE events SET timestamp = timestamp + interval '1 ms' WHERE id = 'e101-1'",
    ],
    "adk": [
        "DELETE FROM events WHERE id = 'e5-3'",
        "UPDATE events SET timestamp = timestamp + interval '1 ms' WHERE id = 'e101-1'",
        "UPDATE events SET event_data = replace(event_data::text, '.123456', '.124')::json "
        "WHERE id = 'e7-0'",
    ],
    "agents": ["DELETE FROM agent_messages WHERE message_data LIKE '%Question 5\"%'"],
    "langgraph": [
        'UPDATE checkpoints SET checkpoint = checkpoint || \'{"ts": "2026-01-01T00:00:00Z"}\' '
        "WHERE thread_id = 's5' AND parent_checkpoint_id IS NULL",
        "UPDATE store SET value = value || '{\"days\": 4}'",
    ],
}
NAMED = {
    "trpc": {("s5", "events[3]"), ("s101", "events[1].timestamp")},
    "adk": {
        ("s5", "events[3]"),
        ("s101", "events[1].timestamp_column"),
        ("s7", "events[0].timestamp"),
        ("s7", "events[0].timestamp_column"),
    },
    "agents": {("s5", "items[0]")},
    "langgraph": {("s5", "[2].created_at"), ("likes", "value.days")},
}


def fill(folder, framework, count, *urls):
    require_extra(framework)
    script = Path(__file__).with_name("fill_stores.py")
    subprocess.run([sys.executable, script, framework, str(count), *urls], cwd=folder, check=True)


def snapshot(folder, backend, name, *options):
    done = run("snapshot", backend, "-o", name, *options, cwd=folder)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    return folder / name


def execute(url, *statements):
    import psycopg

    with psycopg.connect(url) as connection:
        for statement in statements:
            connection.execute(statement)


def differences(a, b):
    _, [report] = run_json("diff", "--exact", a, b)
    return {(d["file"].split(".")[0].split("-")[-1], d["field_path"]) for d in report["diffs"]}


@pytest.mark.parametrize("framework", DAMAGE)
def test_a_true_copy_matches_and_each_damage_is_named(parity, framework, new_database):
    folder, url, role = parity.folder, new_database(), f"reader_{uuid4().hex}"
    fill(folder, framework, SESSIONS, SQLITE, url)
    execute(
        url, f"CREATE ROLE {role} LOGIN", f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}"
    )
    reader = f"{framework}:{url.replace('//postgres@', f'//{role}@')}"
    stored = (folder / "sessions.db").read_bytes()

    before = snapshot(folder, f"{framework}:{SQLITE}", "before")
    files = sorted(before.iterdir())
    assert (folder / "sessions.db").read_bytes() == stored
    assert len(files) == SESSIONS + (framework == "langgraph")
    assert {stat.S_IMODE(path.stat().st_mode) for path in (before, *files)} == {0o700, 0o600}
    assert differences(before, snapshot(folder, reader, "copy")) == set()
    execute(url, *DAMAGE[framework])
    assert differences(before, snapshot(folder, reader, "damaged")) == NAMED[framework]

    _, report = parity.report(files[0], files[-1], on=[f"{framework}:memory", f"{framework}:{url}"])
    assert report["totals"]["matched"] == 2


def test_a_langgraph_object_keeps_its_class_and_a_set_has_no_order(tmp_path):
    require_extra("langgraph")
    from langchain_core.messages import HumanMessage
    from langgraph.checkpoint.base import empty_checkpoint
    from langgraph.checkpoint.sqlite import SqliteSaver

    def saved(name, **values):
        config = {"configurable": {"thread_id": "t", "checkpoint_ns": ""}}
        checkpoint = empty_checkpoint() | {"id": "1", "ts": "", "channel_values": values}
        with SqliteSaver.from_conn_string(str(tmp_path / f"{name}.db")) as saver:
            saver.put(config, checkpoint, {}, {})
        return snapshot(tmp_path, f"langgraph:sqlite:///{name}.db", name)

    message = HumanMessage("Hi")
    # These two numbers want one slot of a set, so they stay in the order given.
    before = saved("before", said=message, seen={0, 8})
    after = saved("after", said=message.model_dump(), seen={8, 0})
    assert differences(before, after) == {("t", "[0].values.said.__class__")}


def test_redis_gives_the_same_files_and_gets_no_write(parity, framework, redis_url):
    import redis

    fill(parity.folder, framework, 3, SQLITE, redis_url)
    client = redis.from_url(redis_url)
    client.set("session:of-another-program", "x")
    client.execute_command("ACL", "SETUSER", "default", "-@write")
    in_sql = snapshot(parity.folder, f"{framework}:{SQLITE}", "sql")
    assert (
        differences(in_sql, snapshot(parity.folder, f"{framework}:{redis_url}", "redis")) == set()
    )


@pytest.mark.parametrize("framework", ["trpc", "adk"])
def test_state_without_a_session_is_kept_and_memory_is_told_of(
    parity, framework, redis_url, new_database, monkeypatch
):
    folder, url, role = parity.folder, new_database(), f"reader_{uuid4().hex}"
    monkeypatch.setenv("LEFTOVERS", "1")
    fill(folder, framework, 1, SQLITE, redis_url, url)
    for name, target in (("sql", SQLITE), ("redis", redis_url)):
        done = run("snapshot", f"{framework}:{target}", "-o", name, cwd=folder)
        assert "wrote 1 session and 103 shared states" in done.stderr
        assert ("long-term memory" in done.stderr) == (framework == "trpc" or name == "sql")
    assert differences(folder / "sql", folder / "redis") == set()

    # This role may not read the table of memory.
    grant = f"GRANT SELECT ON sessions, events, user_states, app_states TO {role}"
    execute(url, f"CREATE ROLE {role} LOGIN", grant)
    execute(url, "DELETE FROM user_states WHERE user_id = 'chat:7'")
    execute(url, """UPDATE app_states SET state = '{"c": "x"}' WHERE app_name = 'old:app'""")
    damaged = snapshot(folder, f"{framework}:{url.replace('//postgres@', f'//{role}@')}", "damaged")
    assert {name for name, _ in differences(folder / "sql", damaged)} == {"7", "app"}

    for name, target in (("one-sql", SQLITE), ("one-redis", redis_url)):
        chosen = snapshot(folder, f"{framework}:{target}", name, "--app", "old:app")
        files = [json.loads(file.read_text("utf-8")) for file in chosen.iterdir()]
        states = {file["user_id"]: file["state"] for file in files}
        assert states == {"ann": {"user:a": "b"}, None: {"app:c": "d"}}
    _, report = parity.report(chosen, on=["planted:Sound", "planted:DropsFirstState"])
    assert [case["suspects"] for case in report["cases"]] == [["planted:DropsFirstState"]] * 2


def test_the_example_runs_and_an_app_can_be_chosen(parity):
    fill(parity.folder, "adk", 3, SQLITE)
    _, _, backend, _, name = shlex.split(EXAMPLE)
    [file] = snapshot(parity.folder, backend, name, "--app", "app1").iterdir()
    session = json.loads(file.read_text("utf-8"))
    assert (session["app_name"], session["user_id"], session["session_id"]) == ("app1", "u/1", "s1")
    assert session["state"] == {"first": 1, "page": 3, "user:card": "a", "app:open": [9, 17]}

    done = run(
        "snapshot", backend, "-o", "typo", "--app", "app1", "--app", "ap0", cwd=parity.folder
    )
    assert (done.returncode, "no session of the app `ap0`" in done.stderr) == (2, True)
    assert {path.name for path in parity.folder.iterdir()} == {"sessions.db", name}


@pytest.mark.parametrize(
    ("backend", "folder", "message"),
    [
        ("adk:memory", "new", "give its URL"),
        ("mine:Store", "new", "give its URL"),
        ("adk:$NO_SUCH_URL", "new", "NO_SUCH_URL is not set"),
        (f"adk:{SQLITE}", ".", "it is not empty"),
        (f"langgraph:{SQLITE}", "new", "there is no file sessions.db"),
        ("langgraph:sqlite:///other.db", "new", "it holds nothing"),
    ],
)
def test_what_cannot_be_read_is_one_line_and_leaves_nothing(tmp_path, backend, folder, message):
    if backend.startswith("langgraph"):
        require_extra("langgraph")
    (tmp_path / "other.db").touch()
    done = run("snapshot", backend, "-o", folder, cwd=tmp_path)
    [line] = done.stderr.splitlines()
    assert (done.returncode, message in line) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["other.db"]


@pytest.fixture(scope="module")
def root():
    """A cursor on MariaDB, whose guards, collations and indexes are its own."""
    require_extra("trpc")  # It brings the drivers.
    import pymysql

    with (
        mariadb_server() as port,
        pymysql.connect(host="127.0.0.1", port=port, user="root", autocommit=True) as connection,
    ):
        cursor = connection.cursor()
        cursor.execute("CREATE USER reader@localhost")
        cursor.execute("GRANT SELECT ON *.* TO reader@localhost")
        yield cursor


def new_mysql_database(root, name, driver):
    root.execute(f"CREATE DATABASE {name}")
    root.execute(f"USE {name}")
    return f"mysql+{driver}://root@127.0.0.1:{root.connection.port}/{name}"


def rows_read(root):
    root.execute("SHOW GLOBAL STATUS LIKE 'Handler_read%next'")
    return sum(int(number) for _, number in root.fetchall())


@pytest.mark.parametrize(("framework", "driver"), [("adk", "aiomysql"), ("trpc", "pymysql")])
def test_on_mysql_a_true_copy_matches_and_a_lost_event_is_named(parity, root, framework, driver):
    folder, url = parity.folder, new_mysql_database(root, framework, driver)
    fill(folder, framework, SESSIONS, SQLITE, url)
    root.execute("DELETE FROM events WHERE id = 'e5-3'")
    before = snapshot(folder, f"{framework}:{SQLITE}", "before")
    after = snapshot(folder, f"{framework}:{url.replace('root@', 'reader@')}", "after")
    assert differences(before, after) == {("s5", "events[3]")}


def test_on_mysql_users_that_the_collation_takes_for_one_share_their_state(parity, root):
    url = new_mysql_database(root, "collated", "pymysql")
    fill(parity.folder, "trpc", 1, url)
    root.execute("""UPDATE user_states SET user_id = upper(user_id), state = '{"card": "a"}'""")
    [file] = snapshot(parity.folder, f"trpc:{url}", "out").iterdir()
    assert json.loads(file.read_text("utf-8"))["state"]["user:card"] == "a"


def test_on_mysql_a_page_is_found_by_the_index(parity, root):
    url = new_mysql_database(root, "paged", "pymysql")
    fill(parity.folder, "trpc", 1, url)
    columns = "app_name, user_id, state, conversation_count, create_time, update_time"
    root.execute(
        f"INSERT INTO sessions (id, {columns}) SELECT seq, {columns} FROM sessions, seq_1_to_3000"
    )
    before = rows_read(root)
    assert len(list(snapshot(parity.folder, f"trpc:{url}", "out").iterdir())) == 3001
    assert rows_read(root) - before < 3001 * 8


@pytest.mark.parametrize("statement", ["DELETE FROM notes", "DROP TABLE notes"])
def test_on_mysql_not_even_root_can_write_through_the_connection(root, statement):
    from cassette.parity.stores.sql import read_only

    url = new_mysql_database(root, statement.split()[0] + "s", "pymysql")
    root.execute("CREATE TABLE notes AS SELECT 1 AS id")
    with pytest.raises(Exception, match="READ ONLY"):
        asyncio.run(read_only(url, lambda connection: connection.exec_driver_sql(statement)))

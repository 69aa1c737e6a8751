"""The real frameworks on real stores. A test of drift fails once a release mends that drift."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from cassette.http.messages import REDACTED
from support.redis_server import DISTRIBUTIONS, redis_server, refusing_port, require_extra

SQLITE, ALCHEMY = "sqlite:///s.db", "sqlite+aiosqlite:///alchemy.db"


def findings(report):
    """For each case that mismatches, what is wrong with each suspect."""
    return {
        case["case_id"]: {
            backend["name"]: " ".join(backend["symptoms"])
            for backend in case["backends"]
            if backend["name"] in case["suspects"]
        }
        for case in report["cases"]
        if case["status"] == "mismatch"
    }


def on(symptom, *backends):
    return dict.fromkeys(backends, symptom)


def test_the_suite_finds_trpcs_drift(parity, redis_url, new_database):
    require_extra("trpc")
    backends = [f"trpc:{target}" for target in ("memory", SQLITE, new_database(), redis_url)]
    memory, sqlite, postgres, redis = backends
    _, report = parity.report(on=backends)
    repeated = on("duplicate-id", memory, redis) | on("IntegrityError", sqlite, postgres)
    assert findings(report) == {
        "summary_update": on("duplicate-id", memory),
        "summary_truncation": on("duplicate-id", memory),
        "summary_order": on("events-reordered", sqlite, postgres),
        "equal_timestamps": on("events-reordered", sqlite, postgres),
        "timestamps_out_of_order": on("events-reordered", sqlite, postgres),
        "memory_older_hit": on("memory-removed", sqlite, postgres),
        "user_state": on("TypeError", redis),
        "state_scopes": on("AttributeError", redis),
        "first_shared_state": on("TypeError", redis),
        "shared_state_changes": on("AttributeError", redis),
        "deletion_and_state": on("TypeError", redis),
        "summary_temp_state": on("temp-state", *backends),
        "summary_reopened": on("summary-loss", sqlite, postgres, redis),
        "repeated_event_id": repeated,
        "retry_and_state": repeated | on("duplicate-id state-changed", memory, redis),
        "nul_in_state": on("DataError", postgres),
        "empty_text": on("events-changed", sqlite, postgres),
        "nul_in_text": on("DataError", postgres),
        "nan_in_state": on("DataError", postgres) | on("events-changed state-changed", redis),
        "nan_in_tool_result": on("events-changed", sqlite, postgres, redis),
        "colon_in_ids": on("read_session-answer", redis),
        "listing_with_colon": on("list_sessions-answer", redis),
        "second_writer": on("events-removed", redis),
        "second_writer_state": on("events-removed", redis),
        "deleted_and_created_again": on("events-added", sqlite),
        "busy_day": on("read_session-answer", sqlite),
        "mixed_deletion": on("read_session-answer", sqlite),
        "deletion_and_event_ids": on("IntegrityError", sqlite),
        "deletion_and_summary": on("summary-loss", *backends)
        | on("events-added summary-loss", sqlite),
        "retry_after_summary": on("events-added", *backends),
        "retry_by_second_writer": repeated,
        "mixed_summary": on("events-reordered", sqlite, postgres),
        "limited_read_and_clock": on("read_session-answer", sqlite, postgres),
        "memory_words": on("memory-removed", *backends),
        "shared_state_of_two_writers": on("TypeError", redis),
        "late_shared_state": on("TypeError", redis),
        "every_shared_value": on("TypeError", redis),
        "names_and_shared_state": on("AttributeError", redis),
        "names_and_listing": on("list_sessions-answer", redis),
        "names_and_memory": on("memory-added memory-changed memory-removed", redis),
    }
    assert report["by_id"]["summary_update"]["backends"][0]["reuse_only"] == ["duplicate-id"]
    assert report["by_id"]["repeated_event_id"]["backends"][0]["reuse_only"] == []


def test_the_report_names_what_trpc_needs_on_asyncpg(parity, new_database):
    require_extra("trpc")
    url = new_database().replace("postgres:", "postgres+asyncpg:")
    done = parity.run(parity.cases(a=["one"]), on=[f"trpc:{url}"])
    assert done.returncode == 0
    assert "was not run with its defaults: is_async=True; expire_on_commit=False" in done.stdout


def test_the_suite_finds_adks_drift(parity, redis_url, new_database):
    require_extra("adk")
    backends = [f"adk:{t}" for t in ("memory", SQLITE, ALCHEMY, new_database(), redis_url)]
    memory, sqlite, alchemy, postgres, redis = backends
    _, report = parity.report("--reopen", on=backends)
    repeated = on("duplicate-id", memory, redis) | on("IntegrityError", sqlite, alchemy, postgres)
    assert findings(report) == {
        "nul_in_state": on("state-changed", sqlite),
        "equal_timestamps": on("events-reordered", alchemy, postgres),
        "timestamps_out_of_order": on("events-reordered", sqlite, alchemy, postgres),
        "repeated_event_id": repeated,
        "retry_and_state": repeated | on("duplicate-id state-changed", memory, redis),
        "retry_by_second_writer": repeated,
        "limited_read_and_clock": on("read_session-answer", sqlite, alchemy, postgres),
        "colon_in_ids": on("AlreadyExistsError", redis),
        "expiry": on("check_expiry-answer", redis),
        "nan_in_state": {
            sqlite: "OperationalError",
            alchemy: "events-changed",
            postgres: "DataError",
            redis: "events-changed state-changed",
        },
        "nan_in_tool_result": on("events-changed", sqlite, alchemy, postgres, redis),
    }
    assert report["by_id"]["compaction"]["status"] == "match"
    assert report["by_id"]["summary_creation"]["status"] == "not_applicable"


def test_agents_match_each_other_and_other_shapes_in_what_they_have(
    parity, redis_url, new_database
):
    require_extra("agents")
    backends = [f"agents:{t}" for t in ("memory", SQLITE, ALCHEMY, new_database(), redis_url)]
    status, report = parity.report("--reopen", on=[*backends, "planted:Sound"])
    matched = {case["case_id"] for case in report["cases"] if case["status"] == "match"}
    assert status == 0
    assert matched > {"long_session", "tool_calls", "awkward_text", "deletion", "limited_reads"}


def test_the_self_test_alters_real_rows_and_keys(parity, framework, redis_url, new_database):
    backends = [f"{framework}:{t}" for t in ("memory", SQLITE, new_database(), redis_url)]
    cases = ["--case", "tool_calls", "--case", "summary_update", "--case", "compaction"]
    status, report = parity.report("--self-test", *cases, on=backends)
    result = report["self_test"]
    assert (status, result["detection_rate"], result["false_alarms"]) == (0, 1, 0)
    assert result["faults"]["altered_in_database"] == {"injected": 3, "detected": 3}


def test_a_database_that_takes_no_writes_is_one_message(parity, framework, new_database):
    url = f"{new_database()}?options=-cdefault_transaction_read_only%3Don"
    done = parity.run(on=[f"{framework}:memory", f"{framework}:{url}"])
    assert (done.returncode, done.stdout) == (2, "")
    [line] = done.stderr.splitlines()
    assert "cannot set it up" in line
    assert "read-only" in line


def test_explore_finds_the_duplicate_events_with_the_default_backends(parity):
    require_extra("trpc")
    temporary = parity.folder / "temporary"
    temporary.mkdir()
    done = parity.run("--explore", 10, "--seed", 1, env={"TMPDIR": str(temporary)})
    found = [
        [operation["op"] for operation in case["operations"]]
        for case in map(json.loads, done.stdout.splitlines())
        if case["description"] == "duplicate-id on trpc:memory"
    ]
    assert ["create_session", "create_summary", "append_event"] in found
    assert "trpc:sqlite" in done.stderr
    assert list(parity.folder.rglob("*")) == [temporary]


def rows_of(file):
    """Every row, but for the bookkeeping of SQLite's counters and full-text index."""
    with closing(sqlite3.connect(file)) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {
            name: database.execute(f"SELECT * FROM {name}").fetchall()
            for [name] in tables
            if name != "sqlite_sequence" and "_fts_" not in name
        }


def test_foreign_data_survives_a_run_and_nothing_else_does(parity, framework, redis_url):
    import redis

    backends = [f"{framework}:{target}" for target in (SQLITE, ALCHEMY, redis_url)]
    filler = [sys.executable, Path(__file__).with_name("foreign_data.py"), *backends]
    subprocess.run(filler, cwd=parity.folder, check=True)
    client = redis.from_url(redis_url)
    client.set("cassette-not-of-this-run", "kept")

    def contents():
        keys = {key: (client.dump(key), client.ttl(key) < 0) for key in client.scan_iter()}
        return keys, rows_of(parity.folder / "s.db"), rows_of(parity.folder / "alchemy.db")

    keys, *databases = before = contents()
    assert len(keys) > 1
    assert all(any(rows.values()) for rows in databases)
    _, report = parity.report(on=backends)
    assert report["totals"]["matched"] >= 7
    assert contents() == before
    assert not {"cmdstat_flushdb", "cmdstat_flushall"} & client.info("commandstats").keys()


@pytest.mark.parametrize("framework", DISTRIBUTIONS)
def test_another_programs_table_is_refused_and_left_as_it_is(parity, framework):
    require_extra(framework)
    file = parity.folder / "s.db"
    with closing(sqlite3.connect(file)) as database:
        for table in ("events", "agent_messages", "store"):
            database.execute(f"CREATE TABLE {table} (what)")
    before = file.read_bytes()
    done = parity.run(on=[f"{framework}:{SQLITE}"])
    assert done.returncode == 2
    assert "belongs to another program" in done.stderr
    assert file.read_bytes() == before


def test_an_unreachable_backend_is_exit_2_without_its_password(parity, framework):
    with refusing_port() as port:
        done = parity.run(
            on=[f"{framework}:memory", f"{framework}:redis://:s3cret@127.0.0.1:{port}"]
        )
    assert (done.returncode, done.stdout) == (2, "")
    [line] = done.stderr.splitlines()
    assert f"redis://:{REDACTED}@127.0.0.1:{port}: cannot reach it" in line
    assert "s3cret" not in line


def test_a_password_opens_redis_and_shows_nowhere(parity):
    require_extra("adk")
    with redis_server(password="s3c@ret") as port:
        backends = ["adk:memory", f"adk:redis://:s3c@ret@127.0.0.1:{port}"]
        status, report = parity.report(parity.cases(a=["one"]), "--save", "out", on=backends)
    assert (status, report["compared_backends"]) == (0, [backends[1].replace("s3c@ret", REDACTED)])
    assert "s3c" not in json.dumps(report) + (parity.folder / "out/adk-redis/a.json").read_text()

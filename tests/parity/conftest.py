import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import pytest

from support.command import run
from support.postgres_server import postgres_server
from support.redis_server import redis_server, require_extra


class Parity:
    """The real command, in a folder of its own, able to import `toy_backends`."""

    def __init__(self, folder):
        self.folder = folder

    def cases(self, allowed_diff=(), **operations):
        """Writes a case for each keyword. A string stands for a user's event with that text."""
        lines = [
            {
                "case_id": name,
                "operations": [
                    {"op": "create_session", "session_id": "s1"},
                    *({"op": "append_event", "text": o} if isinstance(o, str) else o for o in ops),
                ],
                "allowed_diff": list(allowed_diff),
            }
            for name, ops in operations.items()
        ]
        (self.folder / "cases.jsonl").write_text("".join(f"{json.dumps(x)}\n" for x in lines))
        return "cases.jsonl"

    def run(self, *args, on=(), env=None, stdin=None):
        """A backend that starts with a capital is one of the toys."""
        specs = [f"toy_backends:{s}" if s[0].isupper() else s for s in on]
        options = [word for spec in specs for word in ("--backend", spec)]
        env = {"PYTHONPATH": str(Path(__file__).parent), **(env or {})}
        return run("parity", *args, *options, cwd=self.folder, env=env, stdin=stdin, timeout=600)

    def report(self, *args, **options):
        """The exit status, and the JSON report with its cases also by their ids."""
        done = self.run(*args, "--format", "json", **options)
        assert done.returncode in (0, 1), done.stderr
        report = json.loads(done.stdout)
        return done.returncode, report | {"by_id": {c["case_id"]: c for c in report["cases"]}}


@pytest.fixture
def parity():
    """In memory where the system offers it: SQLite would spend most of the time syncing a disk."""
    with TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as folder:
        yield Parity(Path(folder))


@pytest.fixture(params=["trpc", "adk", "agents"])
def framework(request):
    require_extra(request.param)
    return request.param


@pytest.fixture(scope="session")
def postgres_port():
    require_extra("langgraph")  # Any extra brings the driver.
    with postgres_server() as port:
        yield port


@pytest.fixture
def new_database(postgres_port):
    """Makes an empty PostgreSQL database, and returns its URL."""
    import psycopg

    server = f"postgres://postgres@127.0.0.1:{postgres_port}"

    def create():
        name = f"test_{uuid4().hex}"
        with psycopg.connect(server, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    return create


@pytest.fixture
def redis_url():
    with redis_server() as port:
        yield f"redis://127.0.0.1:{port}"

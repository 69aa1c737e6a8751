import json

import pytest

from cassette.errors import CassetteError
from cassette.http.messages import REDACTED
from cassette.redact.passwords import Passwords, masked_spec, with_escaped_password
from support.command import run


@pytest.mark.parametrize(
    ("form", "password"),
    [
        ("trpc:redis://:{}@host:1/0", "pw"),
        ("trpc:redis://{}@host", "pw"),
        ("trpc:redis:/:{}@host", "pw"),
        ("adk:postgresql+asyncpg://me:{}@host/db", "a@b/c:d#e f"),
        ("adk:postgresql://me@corp:{}@host/db", "pw"),
        ("trpc:redis://host:1?db=2&password={}&x=1", "pw"),
        ("agents:mssql+aioodbc:///?odbc_connect={}", "UID%3Dme%3BPWD%3Dpw"),
        ("mine:make:host=db password={}", "pw"),
    ],
)
def test_a_spec_loses_its_password_and_nothing_else(form, password):
    assert masked_spec(form.format(password)) == form.format(REDACTED)


@pytest.mark.parametrize("spec", ["trpc:sqlite:///C:/me@work/s.db", "adk:redis://[::1]:1/0"])
def test_a_spec_without_a_password_stays_as_typed(spec):
    assert masked_spec(spec) == with_escaped_password(spec) == spec


def test_messages_lose_a_password_however_a_driver_spells_it():
    passwords = Passwords(["trpc:mysql://me:a%20b%40é@host"])
    for spelling in ("a b@é", "a%20b%40%C3%A9", "a+b%40%C3%A9", "a b@\\xc3\\xa9"):
        assert passwords.masked(f"denied: {spelling}!") == f"denied: {REDACTED}!"


def test_no_part_of_a_password_is_taken_for_a_host():
    assert with_escaped_password("mysql://me:a@b@host/db") == "mysql://me:a%40b@host/db"
    with pytest.raises(CassetteError, match="%2F"):
        with_escaped_password("redis://me:12/ab@host")


@pytest.mark.parametrize("output", ["table", "json"])
def test_no_report_or_saved_file_holds_a_password(parity, output):
    cases = parity.cases(bad=["boom"], good=["hello"])
    backends = ["Raising:db://me:typed-secret@db.invalid", "Raising"]
    done = parity.run(cases, "--save", "out", "--format", output, on=backends)
    files = list((parity.folder / "out").rglob("*.json"))
    assert (done.returncode, len(files)) == (1, 2)
    assert f"cannot write to db://me:{REDACTED}@db.invalid" in done.stdout
    assert "secret" not in done.stdout + done.stderr + "".join(f"{f}{f.read_text()}" for f in files)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--backend", "toy_backends:unreachable:db://me:typed-secret@db.invalid"],
        ["--backend", "redis://:typed-secret@db.invalid"],
        ["--backend", "trpc:redis://:typed-secret/1@db.invalid"],
        ["trpc:redis://:typed-secret@db.invalid"],
    ],
)
def test_no_error_holds_a_password(parity, arguments):
    done = parity.run(*arguments)
    assert done.returncode == 2
    assert "db.invalid" in done.stderr
    assert "secret" not in done.stderr


def test_no_secret_is_cut_in_two_before_it_is_masked(parity):
    token = "zq8Lm2Vx9Rt4Kp7Wn3YbQd5Hs6Jc1Fg0"
    (parity.folder / "quoting.py").write_text(
        "from planted import Sound\n"
        "class Quoting(Sound):\n"
        "    def summarize(self, session, summarizer):\n"
        "        events = self.record(session)['events']\n"
        "        raise ValueError(summarizer(events).ljust(280), events[0]['content'])\n"
        "class Late(Sound):\n"
        "    def append_event(self, session, event):\n"
        "        raise ValueError(event['content']['parts'][0]['text'].rjust(315, '.'))\n"
    )
    cases = parity.cases(a=[token, {"op": "create_summary"}])
    done = parity.run(cases, on=["quoting:Quoting", "quoting:Late"], env={"API_TOKEN": token})
    assert done.stdout.count(REDACTED) == 2
    assert token[:10] not in done.stdout


def test_a_secret_id_or_message_is_masked_in_each_place(parity):
    token = "zq8Lm2Vx9Rt4Kp7Wn3Yb"
    session = {"session_id": token, "events": [{"content": {"parts": [{"text": "boom"}]}}]}
    for folder in ("a", "b"):
        (parity.folder / folder).mkdir()
    (parity.folder / "a" / f"{token}.json").write_text(json.dumps(session))
    options = {"env": {"API_TOKEN": token}}
    played = parity.run("a", "--format", "json", on=["Files", "Raising"], **options)
    compared = run("diff", "a", "b", cwd=parity.folder, **options)
    for done in (played, compared):
        assert (done.returncode, REDACTED in done.stdout, token in done.stdout) == (1, True, False)

"""The environment's secrets, and the reports and conversions that must not show any."""

import json

import pytest

from cassette.store.credentials import run_redactor
from cassette.store.tape_names import name_in, tape_in, tape_name
from support.chat import OPENAI, chat
from support.command import run, run_json, serving
from support.other_tapes import answer, question, vcr_call, write_vcr

KEY = "Zq81mfKe02LpXw77Rt5YbH4c"


def test_the_secrets_of_the_environment_and_of_dotenv_files_are_known(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text(
        f"not a setting\nDB_URL=postgres://a:Otter9!Maple@db\nA_KEY=1{KEY}"
    )
    (tmp_path / "tests").mkdir()
    monkeypatch.chdir(tmp_path / "tests")
    monkeypatch.setenv("MISTRAL_API_KEY", f"2{KEY}")
    text = f"Otter9!Maple 1{KEY} 2{KEY}"
    assert run_redactor().text(text) == "REDACTED REDACTED REDACTED"
    assert run_redactor(keep=["a_key"]).text(text) == f"REDACTED 1{KEY} REDACTED"


@pytest.mark.parametrize(
    "value",
    ["postgres", "development", "dummy-key-for-tests", "sk-test123", "12345678", "/etc/app/db.pem"],
)
def test_a_dummy_or_a_word_in_the_environment_damages_nothing(value, monkeypatch):
    for name in ("OPENAI_API_KEY", "DB_PASSWORD", "SOME_TOKEN"):
        monkeypatch.setenv(name, value)
    assert run_redactor().text(f"about {value} here") == f"about {value} here"


@pytest.mark.parametrize("output", ["table", "json", "markdown"])
def test_diff_says_that_secrets_differ_and_shows_none(tmp_path, output):
    for side in "ab":
        state = {"password": f"{side}{KEY}", f"sk-{side}{KEY}": 1}
        state["file"] = "a long line of words\n" * 20 + f"API_KEY={side}{KEY}\n{side}"
        snapshot = {"session_id": "s", "events": [], "state": state}
        (tmp_path / f"{side}.json").write_text(json.dumps(snapshot))
    done = run("diff", "a.json", "b.json", "--format", output, cwd=tmp_path)
    assert done.returncode == 1
    assert "a masked secret differs" in done.stdout
    assert KEY[:8] not in done.stdout + done.stderr


def test_a_converted_fixture_matches_its_own_prompt(tmp_path):
    prompt = f"Is API_KEY={KEY} valid?"
    tape = write_vcr(tmp_path / "t.yaml", vcr_call(question(prompt), answer("Yes.")))
    fixtures = tmp_path / "f.json"
    assert run("convert", tape, "--to", "aimock", "-o", fixtures).returncode == 0
    assert KEY not in fixtures.read_text()
    with serving("replay", fixtures) as server:
        assert server.post(OPENAI, chat(prompt)).outcome == "hit"


def test_scrub_raises_no_alarm_for_what_opens_no_account(tmp_path):
    def places(**reply_headers):
        call = vcr_call(
            "{}", "{}", headers={"X-Api-Key": "mock-api-key"}, reply_headers=reply_headers
        )
        _, leaks = run_json("scrub", "--check", write_vcr(tmp_path / "t.yaml", call))
        return [leak["place"] for leak in leaks]

    assert places(**{"Set-Cookie": f"__cf_bm={KEY}; Path=/", "x-model-key": "gpt-5-nano"}) == []
    assert len(places(**{"Set-Cookie": f"session={KEY}; Path=/"})) == 1


@pytest.mark.parametrize("output", ["table", "json"])
def test_diff_of_tapes_tells_secrets_apart_but_not_credentials(tmp_path, output):
    def tape(name, secret):
        asked = question(f"API_KEY={secret}")
        call = vcr_call(asked, answer(f"You sent {name}{KEY}"), headers={"X-Api-Key": name + KEY})
        return write_vcr(tmp_path / f"{name}.yaml", call)

    first = tape("a", f"{KEY[::-1]}1")
    assert run("diff", first, tape("b", f"{KEY[::-1]}1")).returncode == 0
    assert run("diff", first, tape("c", "REDACTED")).returncode == 0
    done = run("diff", first, tape("d", f"{KEY[::-1]}2"), "--format", output)
    assert done.returncode == 1
    assert "a masked secret differs" in done.stdout
    assert KEY[::-1][:8] not in done.stdout and "REDACTED-" not in done.stdout


def test_a_secret_among_a_tests_parameters_is_not_in_its_tapes_name(tmp_path):
    names = {name_in(tmp_path, f"test_key[fast-ghp_{KEY}{KEY}{n}-3]") for n in range(2)}
    assert len(names) == 2
    assert all(name.startswith("test_key-REDACTED-") for name in names)
    assert KEY not in tape_in(str(tmp_path), f"with sk-{KEY}/uses sk-{KEY}")
    assert name_in(tmp_path, "test_key[gpt-4o-3]") == "test_key[gpt-4o-3].yaml"
    recorded = tmp_path / tape_name(f"test_key[sk-{KEY}]")
    recorded.touch()
    assert name_in(tmp_path, f"test_key[sk-{KEY}]") == recorded.name

"""`--cassette-accept` and `--cassette-record-stale`, on cassettes that vcrpy has recorded."""

import pytest

from support.vcr_suite import cassettes, run_with

ACCEPT = "--cassette-accept"
RENEW = "--cassette-record-stale"
FILE = "test_it/test_a.yaml"
MARK = "x-cassette-accepted"
CHAT = """
    def chat(system, *turns, model="m"):
        messages = [{"role": "system", "content": f"You are a {system} guide to old towns."}]
        for number, turn in enumerate(turns):
            messages.append({"role": ["user", "assistant"][number % 2], "content": turn})
        body = json.dumps({"model": model, "messages": messages, "user": "sock-1234"}).encode()
        url = os.environ["UPSTREAM"] + "/v1/chat/completions"
        request = urllib.request.Request(url, body, {"content-type": "application/json"})
        with urllib.request.urlopen(request) as reply:
            return json.load(reply)["choices"][0]["message"]["content"]
"""


def numbered(call):
    message = {"role": "assistant", "content": f"reply {len(call.server.seen)}"}
    call.reply({"object": "chat.completion", "choices": [{"index": 0, "message": message}]})


def write(suite, source, word):
    suite.net.plain.script = numbered
    suite.write(CHAT + source.replace("WORD", repr(word)))


@pytest.mark.parametrize("match_on", [["uri"], ["uri", "body"]], ids=["uri", "body"])
def test_an_edit_is_accepted_offline_and_later_paid_for_alone(suite, match_on):
    source = f"""
    @pytest.mark.vcr(match_on={match_on})
    def test_a(vcr):
        chat("plain", "Where is Oslo?")
        first = chat(WORD, "Where is Rome?")
        chat(WORD, "Where is Rome?", first, "And how old is it?")
        chat("plain", "Where is Bern?")
    """
    write(suite, source, "brief")
    run_with("vcrpy", suite, "--record-mode=once")
    write(suite, source, "playful")
    output = run_with("beside", suite, ACCEPT, "-n1", plugins=["xdist"])
    assert "2 calls accepted in 1 tape" in output
    assert "0 stale" in output
    accepted = cassettes(suite)[FILE]
    assert [accepted.count(word) for word in ("brief", "playful", MARK)] == [0, 2, 2]
    run_with("vcrpy", suite)
    run_with("alone", suite, "--cassette-fail-stale")
    assert len(suite.net.plain.seen) == 4

    assert "2 recorded" in run_with("alone", suite, RENEW)
    renewed = cassettes(suite)[FILE]
    assert MARK not in renewed
    assert [n for n in range(1, 8) if f"reply {n}" in renewed] == [1, 4, 5, 6]
    run_with("alone", suite, RENEW, "--cassette-fail-stale")
    run_with("vcrpy", suite)
    assert len(suite.net.plain.seen) == 6


def test_a_cassette_stays_as_it_is_unless_the_edit_is_plain_and_its_tests_pass(suite):
    source = """
    pytestmark = pytest.mark.vcr
    EDITED = WORD == "playful"
    def test_another_question(): chat("plain", "Who won in 1966?" if EDITED else "Where is Rome?")
    def test_swapped():
        for model in ["b", "a"] if EDITED else ["a", "b"]:
            chat(WORD, "Where is Rome?", model=model)
    def test_failing():
        chat(WORD, "Where is Rome?")
        assert not EDITED
    @pytest.mark.default_cassette("shared")
    @pytest.mark.parametrize("name", ["chosen", "deselected"])
    def test_shared(name): chat(WORD if name == "chosen" else "brief", "Where is Rome?")
    """
    write(suite, source, "brief")
    run_with("alone", suite, "--record-mode=once")
    before = cassettes(suite)
    write(suite, source, "playful")
    output = run_with("alone", suite, ACCEPT, "-k", "not deselected", status=1)
    assert "0 calls accepted" in output
    assert "shared.yaml: not all the tests that share it" in output
    assert "2 stale" in output
    assert cassettes(suite) == before


def test_the_suites_filters_hold_and_an_outage_replaces_nothing(suite):
    source = """
    @pytest.mark.vcr(filter_sensitive_data={"SOCK": "sock-1234"}, record_mode="MODE")
    def test_a(): chat(WORD, "Where is Rome?")
    """
    write(suite, source.replace("MODE", "once"), "brief")
    run_with("vcrpy", suite)
    write(suite, source.replace("MODE", "all"), "sock-1234")
    assert "1 call accepted" in run_with("alone", suite, ACCEPT)
    accepted = cassettes(suite)[FILE]
    assert (accepted.count("SOCK"), accepted.count("sock-")) == (2, 0)
    assert len(suite.net.plain.seen) == 1

    write(suite, source.replace("MODE", "none"), "sock-1234")
    suite.net.plain.script = lambda call: call.reply({"error": "no key"}, status=401)
    assert "got status 401" in run_with("alone", suite, RENEW, status=1)
    assert cassettes(suite)[FILE] == accepted
    assert "no key" in cassettes(suite)[FILE + ".partial"]

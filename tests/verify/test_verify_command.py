import signal
import ssl
import subprocess
import threading
import time

import pytest
import trustme

from support.command import CASSETTE, run, run_json
from support.other_tapes import answer, question, vcr_call, write_vcr
from support.upstream import upstream

KEY = "plum7harbour9lantern"
RESPONSES_URL = "https://api.openai.com/v1/responses"
GEMINI_URL = "https://generativelanguage.googleapis.com/v1beta/models/old:generateContent"
BEDROCK_URL = "https://bedrock-runtime.us-east-1.amazonaws.com/model/old%3A0/converse"
CONVERSED = {"output": {"message": {"content": []}}}


@pytest.fixture
def provider():
    with upstream(lambda call: call.reply(answer("Lima"))) as server:
        yield server


@pytest.fixture
def tape(tmp_path):
    """Six calls, each of which costs $0.0000675."""
    calls = [vcr_call(question(f"Question {n}"), answer("Lima")) for n in range(6)]
    return write_vcr(tmp_path / "t.yaml", *calls)


def verify(tape, provider, *options):
    arguments = ["verify", tape, "--upstream", provider.url, *options]
    status, [report] = run_json(*arguments, env={"OPENAI_API_KEY": KEY})
    return status, report


def statuses(report):
    return [call["status"] for call in report["calls"]]


def test_a_dry_run_sends_nothing_and_foretells_the_run(tape, provider):
    status, planned = verify(tape, provider, "--dry-run", "--sample", 3)
    assert (status, provider.seen, statuses(planned)) == (0, [], ["planned"] * 3)
    status, done = verify(tape, provider, "--sample", 3)
    assert (status, len(provider.seen), statuses(done)) == (0, 3, ["same"] * 3)
    assert [call["index"] for call in done["calls"]] == [c["index"] for c in planned["calls"]]
    for totals in (planned["totals"], done["totals"]):
        assert (totals["input_tokens"], totals["output_tokens"]) == (33, 12)
        assert totals["cost_usd"] == pytest.approx(3 * 0.0000675)


def test_filters(tape, provider):
    verify(tape, provider, "--grep", "QUESTION 4", "--only-model", "4o", "--url", "openai")
    verify(tape, provider, "--call", 1)
    asked = [seen.json()["messages"][0]["content"] for seen in provider.seen]
    assert asked == ["Question 4", "Question 1"]
    assert run("verify", tape, "--only-model", "claude", "--upstream", provider.url).returncode == 2


def test_the_cap_counts_calls_under_way_and_what_they_really_cost(tape, provider):
    _, report = verify(tape, provider, "--max-cost", 0.00015)
    assert statuses(report) == ["same"] * 2 + ["skipped"] * 4
    dear = answer("Lima") | {"usage": {"prompt_tokens": 11, "completion_tokens": 4000}}
    provider.script = lambda call: call.reply(dear)
    verify(tape, provider, "--max-cost", 0.01, "--jobs", 1)
    verify(tape, provider, "--max-cost", 5, "--model", "home-made")
    assert len(provider.seen) == 3


def test_another_model_wherever_a_call_names_it(tmp_path, provider):
    embedded = {"data": [{"embedding": [1.0]}]}
    tape = write_vcr(
        tmp_path / "t.yaml",
        vcr_call(question("Hi", temperature=1.0), answer("Lima")),
        vcr_call({"contents": []}, {"candidates": []}, url=GEMINI_URL),
        vcr_call({"messages": []}, CONVERSED, url=BEDROCK_URL),
        vcr_call({"model": "e", "input": "Hi"}, embedded, url="https://a.test/v1/embeddings"),
    )
    verify(tape, provider, "--model", "new", "--jobs", 1)
    assert {seen.target: seen.json() for seen in provider.seen} == {
        "/v1/chat/completions": question("Hi", model="new", temperature=1.0),
        "/v1beta/models/new:generateContent": {"contents": []},
        "/model/new/converse": {"messages": []},
    }


def responses_call(output=(), **fields):
    return vcr_call({"model": "m", "input": "Hi", **fields}, {"output": output}, url=RESPONSES_URL)


def test_what_is_skipped_and_why(tmp_path, provider):
    gemini = {"contents": [], "tools": [{"googleSearch": {}}]}
    upload = {"role": "user", "content": [{"type": "file", "file": {"file_id": "f1"}}]}
    odd_url = "https://api.openai.com/v1/files/../chat/completions"
    reasons = [
        ("no chat or embedding call", vcr_call({"to": "ann"}, {}, url="https://mail.test/send")),
        ("masked value", vcr_call(question("My key is REDACTED"), answer("Oh"))),
        ("not a plain", vcr_call(question("Hi"), answer("Oh"), url=odd_url)),
        ("status 429", vcr_call(question("Hi"), {"error": {"message": "Slow"}}, status=429)),
        ("(mcp)", responses_call(tools=[{"type": "mcp"}])),
        ("(not_yet_invented)", responses_call(tools=[{"type": "not_yet_invented"}])),
        ("(web_search)", responses_call([{"type": "web_search_call"}])),
        ("(googleSearch)", vcr_call(gemini, {"candidates": []}, url=GEMINI_URL)),
        ("(mcp_servers)", vcr_call(question("Hi", mcp_servers=[{}]), answer("Oh"))),
        ("(previous_response_id)", responses_call(previous_response_id="resp_1")),
        ("uploaded file", vcr_call(question(upload), answer("Oh"))),
    ]
    own_tool = {"type": "function", "function": {"name": "f", "parameters": {"file_id": "x"}}}
    harmless = vcr_call(question("Hi", tools=[own_tool]), answer("Lima"))
    tape = write_vcr(tmp_path / "t.yaml", *(call for _, call in reasons), harmless)
    status, report = verify(tape, provider)
    assert (status, len(provider.seen), statuses(report)[-1]) == (0, 1, "same")
    for (reason, _), call in zip(reasons, report["calls"], strict=False):
        assert reason in call["reason"]

    provider.script = lambda call: call.reply({"error": {"message": "Not found"}}, 404)
    _, report = verify(tape, provider, "--side-effects", "--server-state")
    assert statuses(report) == ["skipped"] * 4 + ["drift"] * 5 + ["skipped"] * 2 + ["drift"]
    assert report["calls"][-2]["reason"] == "its server state has expired: Not found"


def test_without_a_key_or_a_known_host_nothing_leaves(tmp_path, provider):
    tape = write_vcr(
        tmp_path / "t.yaml",
        vcr_call({"messages": []}, CONVERSED, url=BEDROCK_URL),
        vcr_call(question("Hi"), answer("Lima"), url=f"{provider.url}/v1/chat/completions"),
    )
    done = run("verify", tape, env={"OPENAI_API_KEY": KEY, "HTTPS_PROXY": provider.url})
    assert (done.returncode, provider.seen) == (2, [])
    assert "AWS_BEARER_TOKEN_BEDROCK" in done.stdout and "--upstream" in done.stdout


def test_a_key_reaches_its_provider_through_an_outward_proxy(tape, provider, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("api.openai.com").configure_cert(context)
    tunnels = []

    class Tunnel(provider.RequestHandlerClass):
        def do_CONNECT(self):
            tunnels.append(self.path)
            self.head(200, [])
            self.request = context.wrap_socket(self.request, server_side=True)
            self.setup()

    provider.RequestHandlerClass = Tunnel
    env = {"OPENAI_API_KEY": KEY, "HTTPS_PROXY": provider.url}
    done = run("verify", tape, env=env | {"SSL_CERT_FILE": str(tmp_path / "ca.pem")})
    assert (done.returncode, set(tunnels)) == (0, {"api.openai.com:443"})
    assert [seen.headers["authorization"] for seen in provider.seen] == [f"Bearer {KEY}"] * 6


def test_a_redirect_is_not_followed(tape, provider):
    with upstream() as elsewhere:
        provider.script = lambda call: call.reply(b"", 307, [("location", elsewhere.url)])
        assert (verify(tape, provider)[0], elsewhere.seen) == (1, [])


def test_calls_run_side_by_side(tape, provider):
    together = threading.Barrier(3, timeout=20)

    def script(call):
        together.wait()
        call.reply(answer("Lima"))

    provider.script = script
    assert statuses(verify(tape, provider, "--jobs", 3)[1]) == ["same"] * 6


def test_a_rate_limit_is_waited_out_and_is_no_drift(tape, provider):
    arrivals = []

    def script(call):
        arrivals.append(time.monotonic())
        if len(arrivals) == 1:
            call.reply({"error": {"message": "Slow down"}}, 429, [("retry-after", "0.7")])
        else:
            call.reply(answer("Lima"))

    provider.script = script
    assert statuses(verify(tape, provider, "--jobs", 1, "--rate", 600)[1]) == ["same"] * 6
    assert arrivals[1] - arrivals[0] >= 0.7
    assert arrivals[-1] - arrivals[0] >= 0.7 + 5 * 0.1


def test_a_refused_key_is_no_drift_and_is_tried_once(tape, provider):
    provider.script = lambda call: call.reply({"error": {"message": f"Bad: {KEY}"}}, 401)
    done = run("verify", tape, "--upstream", provider.url, "--jobs", 1, env={"OPENAI_API_KEY": KEY})
    assert (done.returncode, len(provider.seen)) == (2, 1)
    assert "6 calls failed: status 401 for the key in OPENAI_API_KEY: Bad: REDACTED" in done.stdout


def test_calls_that_wait_for_their_turn_are_not_sent_with_a_refused_key(tape, provider):
    provider.script = lambda call: call.reply({"error": {"message": "Bad key"}}, 401)
    done = run("verify", tape, "--upstream", provider.url, "--rate", 30)
    assert (done.returncode, len(provider.seen)) == (2, 1)
    assert "6 calls failed: status 401" in done.stdout


def test_a_stream_that_was_stored_without_headers_is_verified(tmp_path, provider):
    event = '{"choices": [{"index": 0, "delta": {"content": "Lima"}, "finish_reason": "stop"}]}'
    stream = f"data: {event}\n\ndata: [DONE]\n\n"
    recorded = vcr_call(question("Hi", stream=True), stream)
    recorded["response"]["headers"] = {}
    provider.script = lambda call: call.stream([stream.encode()])
    status, report = verify(write_vcr(tmp_path / "t.yaml", recorded), provider)
    assert (status, statuses(report)) == (0, ["same"])


def test_an_interrupted_run_reports_what_it_paid_for(tape, provider):
    reached = threading.Event()

    def script(call):
        if len(provider.seen) < 3:
            call.reply(answer("Lima"))
        else:
            reached.set()

    provider.script = script
    command = [*CASSETTE, "verify", str(tape), "--upstream", provider.url, "--jobs", "1"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        assert reached.wait(30)
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=30)
    assert process.returncode == 130 and "Traceback" not in errors
    assert "6 calls: 4 error, 2 same." in output


@pytest.mark.parametrize("output_format", ["table", "markdown", "json"])
def test_text_stays_text_and_secrets_stay_out(tmp_path, provider, output_format):
    stored = "sk-" + "Ab3" * 10
    tape = write_vcr(tmp_path / "t.yaml", vcr_call(question(f"Hi {stored}"), answer("Lima")))
    provider.script = lambda call: call.reply(answer(f"Lima `\n# @ann <b> [red]\x1b[2J {KEY}"))
    options = ["--upstream", provider.url, "--format", output_format]
    output = run("verify", tape, *options, env={"OPENAI_API_KEY": KEY}).stdout
    assert "\\n# @ann <b> [red]" in output
    assert not any(text in output for text in ("\x1b", KEY, stored))
    if output_format == "markdown":
        assert "`` Lima{+ `\\n# @ann <b> [red]\\x1b[2J REDACTED+} ``" in output

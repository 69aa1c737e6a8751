"""A suite for pytest-recording with a test for each option, and ways to run such a suite."""

import gzip
import json

CONFTEST = """
import json
import pytest
from vcr import VCR
from vcr.request import Request

class Backwards:
    serialize = staticmethod(lambda content: json.dumps(content)[::-1])
    deserialize = staticmethod(lambda text: json.loads(text[::-1]))

def same_first_letter(live: Request, recorded: Request):
    assert live.path[:2] == recorded.parsed_uri.path[:2]

def pytest_recording_configure(config, vcr: VCR):
    vcr.register_serializer("backwards", Backwards)
    vcr.register_matcher("first_letter", same_first_letter)

@pytest.fixture(scope="module")
def vcr_config():
    return {"filter_headers": ["x-shoe"]}
"""

# What changes between recording and replay is `RUN`. Each reply names the call that got it.
OPTIONS = """
import httpx, requests
from vcr.record_mode import RecordMode
from vcr.request import Request

URL = os.environ["UPSTREAM"]
RUN = os.environ["RUN"]
REPLAY = RUN == "replay"
vcr = pytest.mark.vcr

def post(path="/", **more):
    return requests.post(URL + path, **more).json()

@vcr
def test_default(vcr, record_mode):
    assert post("/a", json={"n": 1}, headers={"X-Shoe": "shoe-" + RUN})["path"] == "/a"
    assert httpx.get("https://api.example.test/b?y=2&x=1").json()["path"] == "/b?y=2&x=1"
    assert [request.method for request in vcr.requests] == ["POST", "GET"]
    first, second = vcr.requests
    assert json.loads(first.body) == {"n": 1}
    assert first.headers["CONTENT-TYPE"] == "application/json"
    assert (second.host, second.port, second.path) == ("api.example.test", 443, "/b")
    assert second.query == [("x", "1"), ("y", "2")]
    assert vcr.responses[0]["status"] == {"code": 200, "message": "OK"}
    assert json.loads(vcr.responses[1]["body"]["string"])["path"] == "/b?y=2&x=1"
    assert (len(vcr), vcr.play_count, vcr.all_played) == (2, 2 * REPLAY, REPLAY)
    assert (vcr.record_mode == RecordMode.NONE) == (record_mode == "none") == REPLAY

class TestNames:
    @vcr
    @pytest.mark.parametrize("word", ["a/b:c", "long" * 70])
    def test_name(self, word):
        post()

    @vcr
    @pytest.mark.default_cassette("chosen.yaml")
    def test_chosen(self):
        post("/chosen")

@vcr("chosen.yaml")
def test_more_cassettes():
    post("/chosen")

@vcr
def test_in_order():
    assert post()["call"] < post()["call"]

@vcr
def test_binary():
    assert requests.post(URL + "/binary", data=b"\\xff\\x00").content == b"\\xff\\x00"

@vcr(decode_compressed_response=True)
def test_decoded():
    assert post("/gzip")["path"] == "/gzip"

@vcr
def test_compressed():
    assert post("/gzip")["path"] == "/gzip"

@vcr(filter_headers=[("x-hat", "none"), ("x-coat", lambda key, value, request: value[:4])])
def test_headers(vcr):
    post(headers={"X-Hat": "hat-" + RUN, "X-Coat": "coat-" + RUN})
    assert [vcr.requests[0].headers[name] for name in ("x-hat", "x-coat")] == ["none", "coat"]

@vcr(filter_query_parameters=["sock", ("belt", "none")], match_on=["uri"])
def test_query():
    post(f"/quiet?z=1&sock=sock-{RUN}&belt=belt-{RUN}")

@vcr(filter_post_data_parameters=["tie", ("cap", "none")], match_on=["path", "body"])
def test_fields():
    fields = {"tie": "tie-" + RUN, "cap": "cap-" + RUN, "n": "1"}
    post("/json", json=fields)
    post("/form", data=fields)

@vcr(filter_post_data_parameters=["tie", ("cap", "none")], filter_nested_post_data_parameters=True)
def test_deep_fields(vcr):
    fields = {"tie": "tie-" + RUN, "cap": "cap-" + RUN, "n": "kept"}
    post("/json", json={"list": [fields]})
    post("/form", data=fields, files={"file": b"content"})
    assert json.loads(vcr.requests[0].body) == {"list": [{"cap": "none", "n": "kept"}]}
    assert all(word in vcr.requests[1].body for word in (b"none", b"kept", b"content"))

def moved(old, new):
    def hook(request, response):
        request.uri = request.uri.replace(old, new)
        return request, response
    return hook

@vcr(
    before_save_interaction=moved("boot-" + RUN, "BOOT"),
    after_load_interaction=moved("BOOT", "boot-" + RUN),
)
def test_interaction_hooks():
    post("/quiet/boot-" + RUN)

@vcr(additional_matchers=["body"])
def test_additional_matchers():
    test_on_body()

class Persister:
    @staticmethod
    def load_cassette(path, serializer):
        if not REPLAY:
            return [], []
        with open(path + ".own") as file:
            [(method, uri, response)] = serializer.deserialize(file.read())
        response["body"] = {"string": b"{}"}
        return [Request(method, uri, None, {})], [response]

    @staticmethod
    def save_cassette(path, content, serializer):
        [request], [response] = content["requests"], content["responses"]
        kept = {"status": response["status"], "headers": {}}
        with open(path + ".own", "w") as file:
            file.write(serializer.serialize([[request.method, request.uri, kept]]))

@vcr(persister=Persister, record_mode="none" if REPLAY else "all")
def test_own_persister():
    assert post("/quiet") == {}

@vcr(filter_sensitive_data={"<SCARF>": "scarf-" + RUN})
def test_sensitive():
    assert post("/scarf-" + RUN)["path"] == "/scarf-" + RUN

def without_run(request):
    request.uri = request.uri.replace(RUN, "RUN")
    request.headers["accept"] = ["any"]
    assert request.headers["Accept"] == "any"
    return None if request.path == "/live" else request

@vcr(before_record_request=without_run)
def test_request_hook():
    post("/quiet/glove-" + RUN)
    post("/live")

def without_place(request):
    request.uri = "**REDACTED**"
    request.headers = None
    return request

@vcr(before_record_request=without_place)
def test_hidden_url():
    assert httpx.get("https://api.example.test/a").json()["path"] == "/a"

def without_vest(response):
    response["headers"].pop("X-Vest", None)
    assert isinstance(response["headers"], dict)
    assert "application/json" in json.dumps(response["headers"])
    return response

@vcr(before_record_response=[without_vest])
def test_response_hook():
    assert ("x-vest" in requests.post(URL + "/vest").headers) != REPLAY

@vcr(match_on=["method", "body"])
def test_on_body():
    order = [2, 1] if REPLAY else [1, 2]
    assert [post(json=n)["body"] for n in order] == list(map(str, order))

@vcr(match_on=["headers"])
@pytest.mark.parametrize("client", [requests, httpx], ids=["requests", "httpx"])
def test_on_headers(client):
    for word in ["b", "a"] if REPLAY else ["a", "b"]:
        assert client.get(f"{URL}/{word}", headers={"x-word": word}).json()["path"] == f"/{word}"

@vcr(match_on=["raw_body"])
@pytest.mark.parametrize("client", [requests, httpx], ids=["requests", "httpx"])
def test_on_no_body(client):
    client.get(URL)

@vcr(match_on=["first_letter"])
def test_own_matcher():
    assert post("/re" + RUN)["path"] == "/rerecord"

@vcr(serializer="backwards")
def test_own_serializer():
    post()

@vcr(serializer="json")
def test_json():
    post()

@vcr(allow_playback_repeats=True)
def test_repeats():
    assert len({post()["call"] for _ in range(3 if REPLAY else 1)}) == 1

@vcr(ignore_localhost=True)
def test_localhost():
    post("/live")

@vcr(ignore_hosts=["other.example.test", "example.test"])
def test_hosts():
    httpx.get("https://other.example.test/live")
    httpx.get("https://api.example.test/taped")

@pytest.mark.block_network
def test_blocked():
    with pytest.raises(RuntimeError, match="Network is disabled"):
        post()

@pytest.mark.block_network(allowed_hosts=["127.0.0.*"])
def test_allowed():
    post("/live")

@vcr
@pytest.mark.block_network
def test_blocked_with_a_cassette():
    post()

class TestFolder:
    @pytest.fixture
    def vcr_cassette_dir(self):
        return os.path.join("cassettes", "elsewhere")

    @vcr
    def test_folder(self):
        post()
"""


def echo(call):
    seen = call.seen
    told = {"call": len(call.server.seen), "path": seen.target}
    if seen.target == "/binary":
        call.reply(seen.body)
    elif seen.target == "/gzip":
        call.reply(gzip.compress(json.dumps(told).encode()), headers=[("Content-Encoding", "gzip")])
    elif seen.target == "/vest":
        call.reply(told, headers=[("X-Vest", "vest-record")])
    elif seen.target.startswith(("/quiet", "/json", "/form")):
        call.reply({})
    else:
        call.reply(told | {"body": seen.body.decode()})


def run_with(recorder, suite, *args, run="replay", plugins=(), **more):
    """Run under `vcrpy`, under cassette `beside` it, or under cassette `alone`."""
    (suite.folder / "without_vcrpy.py").write_text("import sys\nsys.modules['vcr'] = None\n")
    plugins = [*plugins, "without_vcrpy" if recorder == "alone" else "recording"]
    if recorder != "vcrpy":
        args = ("--cassette-vcr", *args)
    url = suite.net.plain.url
    env = {"UPSTREAM": url, "OPENAI_BASE_URL": url, "RUN": run}
    return suite.run(*args, plugins=plugins, env=env, **more)


def cassettes(suite):
    top = suite.folder / "cassettes"
    files = sorted(path for path in top.rglob("*") if path.is_file())
    return {path.relative_to(top).as_posix(): path.read_text("utf-8") for path in files}

"""Real clients with their defaults call their real URLs, where a second cassette answers."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.command import run, serving
from support.network import ANSWER
from support.outside import outside, running
from support.upstream import Call, Upstream

PACKAGES = Path(os.environ["CLIENT_PACKAGES"]).resolve()
FRAMEWORKS = PACKAGES / "venv/bin/python"
CHAT = [
    "https://api.openai.com/v1/chat/completions",
    json.dumps({"model": "m", "messages": [{"role": "user", "content": "hi"}]}),
]
# Each program, how many answers it prints, and the hosts that it has to reach.
PROGRAMS = {
    "python": ([sys.executable, "sdks.py"], 7, {"azure.test", "api.cohere.com"}),
    "frameworks": ([FRAMEWORKS, "frameworks.py"], 2, {"api.openai.com"}),
    "libraries": ([FRAMEWORKS, "libraries.py"], 4, {"api.mistral.ai", "raw.githubusercontent.com"}),
    "node": (["node", "sdks.mjs"], 7, {"azure.test", "api.anthropic.com", "api.cohere.com"}),
    "azure-token": (["node", "token.mjs"], 1, {"azure.test"}),
    "java": (["java", "Chat.java", *CHAT], 1, {"api.openai.com"}),
    "go": (["./chat", *CHAT], 1, {"api.openai.com"}),
    "curl": (["curl", "--silent", CHAT[0], "--json", CHAT[1]], 1, {"api.openai.com"}),
}
KEYS = (
    *("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    *("CO_API_KEY", "COHERE_API_KEY", "MISTRAL_API_KEY"),
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
)
AZURE_KEY = "key-for-azure-0123456789"
SETTINGS = {
    "AZURE_OPENAI_ENDPOINT": "https://azure.test",
    # Background traffic is part of what is tested, and it can reach only the stand-in.
    "LITELLM_LOCAL_MODEL_COST_MAP": "False",
    "OPENAI_AGENTS_DISABLE_TRACING": "0",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clients") / "programs"
    shutil.copytree(Path(__file__).with_name("programs"), folder)
    (folder / "node_modules").symlink_to(PACKAGES / "node_modules")
    static = os.environ | {"CGO_ENABLED": "0", "GOCACHE": str(PACKAGES / "go-cache")}
    subprocess.run(["go", "build", "chat.go"], cwd=folder, env=static, check=True)
    return folder


@pytest.fixture(scope="module")
def world(folder):
    fixtures = folder / "replies.json"
    fixtures.write_text(json.dumps({"fixtures": [{"match": {}, "response": {"content": ANSWER}}]}))

    def provider(call):
        seen, as_json = call.seen, {"content-type": "application/json"}
        reply = providers.send(seen.method, seen.target, seen.body, as_json)
        call.reply(reply.body, reply.status, [("content-type", reply.headers["content-type"])])

    with (
        serving("replay", fixtures) as providers,
        outside(folder, provider) as world,
        Upstream(("127.0.0.1", 11434), Call) as ollama,
    ):
        ollama.script, ollama.seen = provider, world.seen
        with running(ollama):
            yield world


def recording_settings(name, world):
    keys = {key: f"key-{number}-0123456789abcdef" for number, key in enumerate(KEYS)}
    if name != "azure-token":
        keys["AZURE_OPENAI_API_KEY"] = AZURE_KEY
    return SETTINGS | world.env | keys


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_records_sealed_and_replays_with_no_keys_sealed_or_not(world, folder, name):
    command, answers, hosts = PROGRAMS[name]
    tape = folder / f"{name}.yaml"
    world.forget()
    env = recording_settings(name, world)
    recorded = run("record", tape, "--seal", "--", *command, env=env, cwd=folder)
    assert (recorded.returncode, recorded.stdout.count(ANSWER)) == (0, answers), recorded.stderr
    assert f"{answers} recorded" in recorded.stderr
    assert hosts <= {seen.headers["host"] for seen in world.seen}
    for seen in world.seen:
        assert AZURE_KEY not in str(seen.headers) or seen.headers["host"] == "azure.test"
    world.forget()
    for seal in ("--seal", "--no-seal"):
        done = run("replay", tape, seal, "--fail-unused", "--", *command, env=SETTINGS, cwd=folder)
        assert (done.returncode, done.stdout) == (0, recorded.stdout), done.stderr
        assert world.contacts == world.seen == []


def test_frameworks_send_the_same_bodies_with_and_without_cassette(world, folder):
    def bodies():
        sent = [seen.body for seen in world.seen if "traces" not in seen.target]
        world.forget()
        return sent

    command = [*PROGRAMS["frameworks"][0], "one-group"]
    env = recording_settings("frameworks", world)
    world.forget()
    subprocess.run(command, env=os.environ | env, cwd=folder, check=True, capture_output=True)
    alone = bodies()
    assert b"stream_options" in alone[0]
    assert b"prompt_cache_key" in alone[1]
    for seal in ("--seal", "--no-seal"):
        run("record", folder / f"same{seal}.yaml", seal, "--", *command, env=env, cwd=folder)
        assert bodies() == alone

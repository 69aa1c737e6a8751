"""Several sessions with one HTTP server that keeps a state for each, through the official SDKs."""

import pytest
from dialogues.test_mcp import CLIENTS, NODE_MODULES, drive, http_server, needs_node

from support.command import run

CASES = [
    ("python", "http"),
    ("python", "sse"),
    pytest.param("node", "http", marks=needs_node),
    pytest.param("node", "sse", marks=needs_node),
]


def shop(folder, sdk, transport, command, *baskets, tape="t.yaml", flags=()):
    """Opens a session for each basket, all at once, and gives what each has seen in the end."""
    client = [*CLIENTS[sdk], transport, "legacy", ""]
    env = {"NODE_PATH": str(NODE_MODULES), "BASKETS": " ".join(baskets)}
    done = run(command, tape, *flags, "--", *client, cwd=folder, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize(("sdk", "transport"), CASES)
def test_each_session_gets_its_own_answers_in_any_company(tmp_path, sdk, transport):
    def seen(*arguments, **options):
        return shop(tmp_path, sdk, transport, *arguments, **options)

    with http_server(transport, tmp_path) as upstream:
        assert seen("record", "milk", "tea", flags=upstream) == ["milk", "tea"]
        assert seen("record", "tea,rice", flags=upstream) == ["tea,rice"]
    baskets = ["tea", "tea,rice", "milk", "tea", "milk"]
    assert seen("replay", *baskets) == baskets


@pytest.mark.parametrize("transport", ["http", "sse"])
def test_two_recordings_of_one_session_are_alike_and_merge_with_a_third(tmp_path, transport):
    with http_server(transport, tmp_path) as upstream:
        for tape, basket in (("a.yaml", "milk"), ("b.yaml", "milk"), ("c.yaml", "tea")):
            shop(tmp_path, "python", transport, "record", basket, tape=tape, flags=upstream)
    compared = run("diff", "a.yaml", "b.yaml", cwd=tmp_path)
    assert compared.returncode == 0, compared.stdout
    assert run("convert", "a.yaml", "c.yaml", "-o", "t.yaml", cwd=tmp_path).returncode == 0
    assert shop(tmp_path, "python", transport, "replay", "tea", "milk") == ["tea", "milk"]


def test_a_client_that_falls_back_to_the_older_transport_replays(tmp_path):
    def fall_back(command, flags=()):
        return shop(tmp_path, "python", "fallback", command, "milk", "tea", flags=flags)

    with http_server("sse", tmp_path) as upstream:
        assert fall_back("record", upstream) == ["milk", "tea"]
    assert fall_back("replay") == fall_back("record", upstream) == ["milk", "tea"]


def test_calls_that_overlapped_need_no_server_in_another_order(tmp_path, monkeypatch):
    monkeypatch.setenv("TOGETHER", "3")
    case = ("python", "http", "legacy")
    with http_server("http", tmp_path) as upstream:
        assert drive(tmp_path, case, "record", "1,2,3", upstream).returncode == 0
    again = drive(tmp_path, case, "record", "3,1,2", upstream)
    assert again.returncode == 0, again.stderr

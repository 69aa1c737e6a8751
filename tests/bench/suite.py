"""A suite of tests that call the OpenAI SDK, replayed under `pytest -n 2`.

pytest-recording is one of the project's own development tools, so both sides run the same pytest
and the same SDK, each with only its own plugin.
"""

import sys
from pathlib import Path

from bench.harness import ahead, interleaved, run, upstream
from bench.inputs import asking

_TESTS = """
import openai
import pytest


@pytest.mark.{marker}
@pytest.mark.parametrize("number", range({count}))
def test_answer(number):
    body = {body!r}
    body["messages"][-1]["content"] += str(number)
    with openai.OpenAI(max_retries=0) as client:
        assert client.chat.completions.create(**body).id == "chatcmpl-live"
"""
# A marker, its plugin, and the flag that records.
OUR_PLUGIN = "cassette", "cassette.pytest_plugin", "--cassette-record"
_PYTEST_RECORDING = "vcr", "pytest_recording.plugin", "--record-mode=once"


def recorded_suite(side, count):
    """Records the suite, and returns what replays it. By then the upstream is gone."""
    marker, plugin, record = side
    file = Path(f"test_{marker}_{count}.py")
    file.write_text(_TESTS.format(marker=marker, count=count, body=asking("Move booking ")))

    # vcrpy's workers race to make this folder.
    Path("cassettes", file.stem).mkdir(parents=True, exist_ok=True)

    def pytest(*flags):
        env = {"OPENAI_API_KEY": "sk-bench-0123456789", "OPENAI_BASE_URL": f"{api.url}/v1"}
        return run(
            *(sys.executable, "-m", "pytest", "-q", "-n", 2, "--disable-plugin-autoload"),
            *("-p", "xdist.plugin", "-p", plugin, *flags, file),
            says=[f"{count} passed"],
            env=env,
        )

    with upstream() as api:
        pytest(record)
    return pytest


def suite():
    us, peer = (recorded_suite(side, 200) for side in (OUR_PLUGIN, _PYTEST_RECORDING))
    ours, theirs = interleaved(lambda: us().seconds, lambda: peer().seconds)
    yield ahead("200 tests under `pytest -n 2`", ours, "pytest-recording", theirs, 1)

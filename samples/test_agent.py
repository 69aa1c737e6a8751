"""The test of docs/walkthrough.md. It has no tape until you record one."""

import agent
import pytest


@pytest.mark.cassette
def test_advice(capsys):
    agent.main()
    assert "umbrella" in capsys.readouterr().out.lower()

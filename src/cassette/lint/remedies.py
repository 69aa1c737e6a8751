"""Edits that might stop one fixture from taking what is meant for another."""

from cassette.fixtures.model import Fixture
from cassette.lint.finding import Remedy
from cassette.lint.trial import Step, needs_tool_result


def keep_from_tool_results(culprit: Fixture | None, step: Step) -> tuple[Remedy, ...]:
    """For a fixture that is served after a tool result and never said that it wanted one."""
    if culprit is None or not step.ask.conversation.tool_results:
        return ()
    if culprit.match.has_tool_result is not None or needs_tool_result(culprit.match):
        return ()
    return (Remedy(culprit, "hasToolResult", False),)

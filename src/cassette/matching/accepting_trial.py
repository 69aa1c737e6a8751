"""Tries a replay's miss as `accept` would, so that it is advised only where it can help."""

from collections.abc import Sequence

from cassette.http.messages import WEBSOCKET, Message, Request
from cassette.matching.accepting import AcceptingMatcher
from cassette.matching.accepting_messages import AcceptingDialogue, of_another_model
from cassette.matching.matcher import Hit, TapeMatcher
from cassette.matching.player import TapePlayer


def would_accept(tapes: TapePlayer, request: Request) -> bool:
    if tapes.matcher.view.is_subset or not tapes.matcher.records:
        return False
    if request.method == WEBSOCKET:
        return bool(of_another_model(tapes.matcher, request))
    rivals = tapes.rivals(request)
    hit = AcceptingMatcher.beside(tapes.matcher, rivals).play(request)
    # A recording whose own request is still made cannot be given to another.
    return type(hit) is Hit and rivals[hit.position] not in tapes.matcher.played


def would_accept_messages(
    tapes: TapeMatcher, handshake: Request, positions: list[int], heard: Sequence[Message]
) -> bool:
    """Whether one of the WebSockets at `positions` could be made to fit a client's messages."""
    if tapes.view.is_subset:
        return False
    matcher = AcceptingMatcher.beside(tapes, positions)
    dialogue = AcceptingDialogue(matcher, handshake, list(range(len(positions))), new_model=False)
    for message in heard:
        dialogue.player.due()
        if dialogue.player.hear(message):
            return False
    return True

"""Serves a WebSocket's changed message from the recorded one that it plainly stems from."""

from functools import partial
from urllib.parse import parse_qs

from msgspec.structs import replace

from cassette.http.messages import WEBSOCKET, Message, Request
from cassette.matching.accepting import AcceptingMatcher, Origin, digest_of, plainest
from cassette.matching.carrying import carried_over
from cassette.matching.decisions import Claim
from cassette.matching.dialogue import Awaited, DialoguePlayer, Revision
from cassette.matching.explain import Explainer
from cassette.matching.grouping import AlikeCalls, Reason, as_calls
from cassette.matching.matcher import TapeMatcher
from cassette.matching.message_match import as_call, matcher_of
from cassette.matching.player import TapePlayer
from cassette.matching.playhead import test_id_of
from cassette.matching.questions import asks_the_same
from cassette.matching.ranking import Ranker
from cassette.matching.socket_turns import as_reply, question_in
from cassette.values.differences import Change
from cassette.values.json import Json, canonical_bytes, parse_json


def of_another_model(matcher: TapeMatcher, handshake: Request) -> list[int]:
    """The WebSockets whose URL differs only in its model, if that is the same in all of them."""
    records = matcher.records
    sockets = [at for at, record in enumerate(records) if record.request.method == WEBSOCKET]
    rules = replace(matcher.rules, ignore=(*matcher.rules.ignore, "query.model"))
    found = TapePlayer(matcher.trial(rules, sockets)).dialogues_for(handshake, repeat=False)
    positions = [sockets[number] for number in found]
    models = {_model_of(records[at].request) for at in positions}
    if len(models) != 1 or _model_of(handshake) in models:
        return []
    played = matcher.playhead(test_id_of(handshake)).played
    return sorted(positions, key=lambda at: at in played)


def _model_of(handshake: Request) -> str:
    return parse_qs(handshake.query).get("model", [""])[0]


class AcceptingDialogue:
    """One WebSocket of an `accept` run. Its `player` plays the records at `positions`.

    With `new_model`, they were found by `of_another_model`.
    """

    def __init__(
        self, matcher: AcceptingMatcher, handshake: Request, positions: list[int], new_model: bool
    ) -> None:
        self._matcher = matcher
        self._handshake = handshake
        self._new_model = new_model
        self._test = matcher.redactor.test_id(test_id_of(handshake))
        self._stored = [matcher.stored[at] for at in positions]
        self._views: list[Json] = []
        self._counted: set[Reason] = set()
        records = [matcher.records[at] for at in positions]
        self.player = DialoguePlayer(records, matcher, self._revision_for)
        # Only the last message settles which of the records was meant.
        matcher.dialogue_claims.append(self._claim)
        if new_model:
            matcher.causes.add_plain("the model in a WebSocket's URL", self._test)
            self._views.append(_model_of(handshake))

    def _revision_for(self, awaited: list[Awaited], live: Message) -> Revision | None:
        if not awaited or self._matcher.view.is_subset:
            return None
        records = self.player.records
        calls = [as_call(records[each.choice], each.message) for each in awaited]
        matcher = matcher_of(calls, self._matcher)
        request = matcher.redactor.request(replace(calls[0].request, body=live.data))
        masked = matcher.redactor.for_matching(request)
        view = matcher.view.of(masked, masked.path)
        origin = plainest(self._origins(matcher, view, awaited))
        if origin is None:
            return None
        nearest = origin.group.positions[0]
        diagnosis = Explainer(matcher).explain_changes(masked, nearest, origin.changes, view)
        self._count(as_calls(diagnosis))
        self._views.append(origin.changes)
        fitting = [awaited[at] for at in origin.group.positions]
        return Revision(fitting, partial(self._revised, request, origin.changes))

    def _count(self, call: AlikeCalls) -> None:
        """A WebSocket is one call, however many of its messages have the same change."""
        reasons = tuple(reason for reason in call.reasons if reason not in self._counted)
        self._counted.update(reasons)
        if reasons:
            self._matcher.causes.merge([replace(call, reasons=reasons)], self._test)

    def _origins(
        self, matcher: TapeMatcher, view: dict[str, Json], awaited: list[Awaited]
    ) -> list[Origin]:
        question = question_in(view)
        if question is None:
            return []
        alike = []
        for group in matcher.index.groups:
            recorded = question_in(parse_json(group.canonical))
            if recorded and recorded.frame == question.frame:
                alike.append((recorded, group))
        # Where the user's very words were recorded, no other wording is meant.
        verbatim = [pair for pair in alike if pair[0].user_texts == question.user_texts]
        origins = []
        for recorded, group in verbatim or alike:
            positions = []
            for at in group.positions:
                messages = self.player.records[awaited[at].choice].response.messages
                if asks_the_same(recorded, question, as_reply(messages[awaited[at].position :])):
                    positions.append(at)
            if positions:
                changes = list(Ranker(matcher).changes_from(group, view))
                origins.append(Origin(replace(group, positions=positions), changes))
        return origins

    def _revised(self, live: Request, changes: list[Change], recorded: Message) -> Message:
        old = replace(live, body=recorded.data)
        new = carried_over(old, live, changes, self._matcher.view)
        return replace(recorded, data=new.body)

    def _claim(self) -> Claim:
        stored = self._stored[self.player.choice]
        claim = Claim(stored.file, stored.index, stored.line, digest_of(stored.request))
        redactor = self._matcher.redactor
        played = self.player.records[self.player.choice].response.messages
        for at, (old, new) in enumerate(zip(stored.response.messages, played, strict=True)):
            if old != new:
                # A credential met since may stand in it.
                claim.messages[at] = old.data, redactor.request_body(new.data, "application/json")
        if self._new_model:
            claim.request = replace(stored.request, query=redactor.request(self._handshake).query)
        elif claim.messages:
            claim.request = stored.request
        if claim.request:
            claim.asks = digest_of(replace(stored.request, body=canonical_bytes(self._views)))
        return claim

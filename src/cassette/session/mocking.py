"""aimock's side of a run: its settings, and the chaos, journal and metrics of every answer."""

import math
import os
import re
import time
from collections import Counter
from collections.abc import Iterator

from cassette.dialects.registry import served_route
from cassette.fixtures.chaos import ChaosInjector
from cassette.fixtures.journal import Journal
from cassette.fixtures.model import Chaos, ReplySettings
from cassette.fixtures.player import FixtureAnswer, FixtureOptions
from cassette.fixtures.reasoning import ReasoningModels
from cassette.fixtures.seeded_random import SeededRandom
from cassette.http.messages import HeaderPairs, Request, Response
from cassette.matching.decisions import Answer
from cassette.session.options import SessionOptions

_ANY_ORIGIN = (("access-control-allow-origin", "*"), ("vary", "origin"))


def open_cors(request: Request) -> HeaderPairs:
    """aimock's CORS header, for a caller that is no web page. The guard judges those that are.

    `vary` keeps a browser from showing a page what it has cached from another request.
    """
    return () if "origin" in request.headers else _ANY_ORIGIN


def serving_options(options: SessionOptions, *, leaves_gaps: bool) -> FixtureOptions:
    """How fixtures are served, by a run's options and by aimock's variables."""
    replay_speed = options.replay_speed or math.inf
    return FixtureOptions(
        settings=ReplySettings(options.chunk_size, options.latency, replay_speed=replay_speed),
        strict=options.strict,
        strict_turns=options.strict_turn_index,
        full_reading=options.full_reading,
        leaves_gaps=leaves_gaps,
        max_test_ids=options.fixture_counts_max,
        reasoning_models=ReasoningModels(
            os.environ.get("AIMOCK_REASONING_MODELS", ""),
            os.environ.get("AIMOCK_NONREASONING_MODELS", ""),
        ),
    )


class MockState:
    """The state that aimock's control API shows and changes, but for the fixtures themselves."""

    def __init__(self, options: SessionOptions) -> None:
        seed = options.seed
        if seed is None:
            seed = int.from_bytes(os.urandom(4))
        self.random = SeededRandom(seed)
        chaos = Chaos(
            options.chaos_latency,
            options.chaos_drop,
            options.chaos_malformed,
            options.chaos_ratelimit,
            options.chaos_disconnect,
        )
        self.chaos = ChaosInjector(chaos, self.random)
        self.journal = Journal(time.time, options.journal_max)
        self._counting = options.metrics
        self._chaos_counts: Counter[tuple[str, str]] = Counter()
        self._counts: Counter[tuple[str, str, int]] = Counter()

    def apply(self, request: Request, test_id: str, answer: Answer) -> None:
        """Let chaos have its way with an answer, and note what is then sent."""
        fixture = None
        own_chaos = None
        if type(answer) is FixtureAnswer and answer.fixture:
            fixture = answer.fixture
            own_chaos = fixture.settings.chaos
        action = None
        if self.chaos.applies(request, own_chaos):
            answer.response, action = self.chaos.inject(
                request, answer.response, own_chaos, test_id
            )
        entry = self.journal.add(request, test_id, answer, fixture, action)
        if self._counting:
            self._counts[request.method, _label(request.path), entry.status] += 1
            if action:
                self._chaos_counts[action, "fixture" if fixture else "internal"] += 1
        # A tape's headers stay as they were recorded.
        if type(answer) is FixtureAnswer:
            sent = answer.response
            headers = (*sent.headers, ("x-request-id", entry.request_id), *open_cors(request))
            answer.response = Response(
                sent.status, headers, sent.chunks, sent.delays_ms, sent.cut_off
            )

    def reset(self) -> None:
        self.journal.entries.clear()
        self.chaos.by_test_id.clear()
        self.random.reset()

    def metrics(self, fixtures_loaded: int) -> Iterator[str]:
        """Lines of Prometheus's text format."""
        yield "# TYPE aimock_fixtures_loaded gauge"
        yield f"aimock_fixtures_loaded{{}} {fixtures_loaded}"
        yield "# TYPE aimock_requests_total counter"
        for (method, path, status), number in sorted(self._counts.items()):
            labels = f'method="{method}",path="{path}",status="{status}"'
            yield f"aimock_requests_total{{{labels}}} {number}"
        yield "# TYPE aimock_chaos_triggered_total counter"
        for (action, source), number in sorted(self._chaos_counts.items()):
            yield f'aimock_chaos_triggered_total{{action="{action}",source="{source}"}} {number}'


def _label(path: str) -> str:
    """The path in a metric. Models and unknown paths are folded, so that the series stay few."""
    route = served_route(path)
    if route is None or '"' in path or "\\" in path:
        return "other"
    if not route.model:
        return path
    return re.sub(rf"/{re.escape(route.model)}(?=[/:])", "/{model}", path)

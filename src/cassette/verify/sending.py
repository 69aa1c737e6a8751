"""Sends the planned calls side by side, within each provider's rate limit, and judges them."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from itertools import count
from time import monotonic, time

from msgspec import Struct

from cassette.dialects.model import Failure, Reply
from cassette.dialects.registry import read_reply
from cassette.errors import CassetteError
from cassette.http.messages import Response
from cassette.proxy.upstream_client import UpstreamClient
from cassette.proxy.upstream_connection import HungUp
from cassette.redact import Redactor
from cassette.verify.drift import Tolerance, differences
from cassette.verify.plan import Budget, Check, is_about_the_caller
from cassette.views.prices import billed_tokens, cost_of

_RETRIES_WHEN_LIMITED = 6
_RETRIES_WHEN_FAILING = 2
_FIRST_WAIT_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 120
_GEMINI_DELAY = re.compile(rb'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')

# Passes on the calls as they end, so that it can show their progress.
Progress = Callable[[Iterable[Awaitable[None]]], Iterable[Awaitable[None]]]


class Pace(Struct, frozen=True):
    """For each provider: how many calls at once, how many a minute, and the seconds for one."""

    jobs: int
    rate: float | None
    timeout: float


class _Lane:
    """The calls to one origin. One that meets a rate limit holds up all of them.

    `closed` says why no more are sent, once the key or the quota has been refused.
    """

    def __init__(self, pace: Pace) -> None:
        self.slots = asyncio.Semaphore(pace.jobs)
        self.closed = ""
        self._gap = 60 / pace.rate if pace.rate else 0
        self._next_start = 0.0

    async def wait_for_turn(self) -> None:
        """Wait until a call may start. Raises if the lane has closed meanwhile."""
        while not self.closed and monotonic() < self._next_start:
            await asyncio.sleep(self._next_start - monotonic())
        if self.closed:
            raise CassetteError(self.closed)
        self.pause(self._gap)

    def pause(self, seconds: float) -> None:
        self._next_start = max(self._next_start, monotonic() + seconds)


class Sender:
    """Sends checks, and writes each one's outcome to its result."""

    def __init__(
        self, pace: Pace, budget: Budget, tolerance: Tolerance, redactor: Redactor
    ) -> None:
        self._pace = pace
        self._budget = budget
        self._tolerance = tolerance
        self._redactor = redactor
        self._client = UpstreamClient()

    def send(self, checks: list[Check], progress: Progress) -> None:
        asyncio.run(self._send_all(checks, progress))

    async def _send_all(self, checks: list[Check], progress: Progress) -> None:
        lanes: dict[tuple[str, str], _Lane] = {}
        tasks = []
        for check in checks:
            account = (check.destination.request.origin, check.destination.variable)
            if account not in lanes:
                lanes[account] = _Lane(self._pace)
            tasks.append(asyncio.create_task(self._check(check, lanes[account])))
        try:
            for ending in progress(asyncio.as_completed(tasks)):
                await ending
        finally:
            await self._client.close()

    async def _check(self, check: Check, lane: _Lane) -> None:
        result = check.result
        async with lane.slots:
            if lane.closed:
                result.give_up("error", lane.closed)
                return
            if not self._budget.admits(result):
                return
            estimate = result.cost_usd
            # A call that breaks off may have been charged, so it keeps its share of the budget.
            try:
                live = await self._answer(check, lane)
            except TimeoutError:
                result.give_up("error", f"no whole reply came in {self._pace.timeout:g} seconds")
            except HungUp:
                result.give_up("error", "the connection closed before the reply was whole")
            except CassetteError as error:
                result.give_up("error", self._redactor.text(error.cause))
            else:
                self._judge(check, self._redactor.response(live), lane)
                self._budget.settle(estimate, result.cost_usd if live.status < 400 else 0)

    async def _answer(self, check: Check, lane: _Lane) -> Response:
        """The response, after as many tries as a rate limit or a passing fault is worth."""
        for retries in count():
            await lane.wait_for_turn()
            async with asyncio.timeout(self._pace.timeout):
                with await self._client.send(check.destination.request) as reply:
                    live = await reply.whole()
            wait = _asked_wait(live) or _FIRST_WAIT_SECONDS * 2**retries
            if retries >= _most_retries(check, live) or wait > _LONGEST_WAIT_SECONDS:
                break
            lane.pause(wait)
        return live

    def _judge(self, check: Check, live: Response, lane: _Lane) -> None:
        result = check.result
        reply = read_reply(check.request, live)
        if isinstance(reply, Failure) and is_about_the_caller(reply):
            variable = check.destination.variable
            reason = f"status {reply.status} for the key in {variable}: {reply.message}"
            result.give_up("error", reason)
            # Any other refusal may concern only this model or request.
            if reply.status in (401, 402) or _is_out_of_credit(live):
                lane.closed = reason
            return
        if check.needs_server_state and live.status in (400, 404, 410):
            assert isinstance(reply, Failure)
            result.give_up("skipped", f"its server state has expired: {reply.message}")
            return

        result.differences = differences(check.request, check.recorded, live, self._tolerance)
        if any(difference.drift for difference in result.differences):
            result.status = "drift"
        elif any(difference.similarity is not None for difference in result.differences):
            result.status = "reworded"
        else:
            result.status = "same"
        _note_usage(check, reply, live)


def _note_usage(check: Check, reply: Reply | Failure | None, live: Response) -> None:
    """Replace the estimate by what the reply counts, if it counts anything."""
    result = check.result
    if live.status >= 400:
        result.input_tokens = result.output_tokens = 0
        result.cost_usd = None
    if not isinstance(reply, Reply):
        return
    result.live_model = reply.model or None
    tokens = billed_tokens(reply, live)
    if tokens:
        result.input_tokens = tokens.input
        result.output_tokens = tokens.output
        result.cost_usd = cost_of(check.request, tokens, reply.model)


def _is_out_of_credit(live: Response) -> bool:
    return live.status == 429 and b"insufficient_quota" in live.body


def _most_retries(check: Check, live: Response) -> int:
    if live.status == 429 and not _is_out_of_credit(live):
        return _RETRIES_WHEN_LIMITED
    # The provider may have run a tool before it failed.
    if live.status >= 500 and not check.has_side_effects:
        return _RETRIES_WHEN_FAILING
    return 0


def _asked_wait(live: Response) -> float | None:
    """The seconds for which the provider asks us to wait, if it does."""
    if live.status < 400:
        return None
    with suppress(ValueError):
        return float(live.header("retry-after-ms")) / 1000
    with suppress(ValueError):
        return float(live.header("retry-after"))
    with suppress(ValueError):
        return parsedate_to_datetime(live.header("retry-after")).timestamp() - time()
    found = _GEMINI_DELAY.search(live.body)
    return float(found[1]) if found else None

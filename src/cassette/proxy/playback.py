"""Sends a recorded dialogue's messages as they fall due, at once or at the recorded pace."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence

from cassette.http.messages import Message
from cassette.matching.dialogue import DialoguePlayer
from cassette.matching.message_match import MessageMiss
from cassette.session import Session


class Playback:
    """Gives `send` the server's messages, from `start` on. `on_end` is told after the last.

    With a `speed` of 0, it waits for nothing but the client.
    """

    def __init__(
        self,
        session: Session,
        player: DialoguePlayer,
        speed: float,
        send: Callable[[Sequence[Message]], None],
        on_end: Callable[[], None] | None = None,
    ) -> None:
        self.player = player
        self._session = session
        self._speed = speed
        self._send = send
        self._on_end = on_end
        self._queue: deque[Message] = deque()
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_sending(self) -> bool:
        return bool(self._queue)

    def start(self) -> None:
        self._send_due()

    def hear(self, message: Message) -> MessageMiss | None:
        """Take a message of the client's. A miss ends the playback."""
        miss = self.player.hear(message)
        if miss:
            self.stop()
            return miss
        for warning in self.player.take_warnings():
            self._session.log(warning)
        self._send_due()
        return None

    def stop(self) -> None:
        self._queue.clear()
        if self._timer:
            self._timer.cancel()

    def _send_due(self) -> None:
        due = self.player.due()
        if not self._speed:
            self._send(due)
            self._check_end()
            return
        was_idle = not self._queue
        self._queue += due
        if was_idle:
            self._wait_for_next(asyncio.get_running_loop().time())

    def _wait_for_next(self, since: float) -> None:
        if not self._queue:
            self._check_end()
            return
        # Against a deadline, so that the timer's lateness does not add up.
        deadline = since + self._queue[0].delay_ms / 1000 / self._speed
        self._timer = asyncio.get_running_loop().call_at(deadline, self._send_next, deadline)

    def _send_next(self, deadline: float) -> None:
        self._send([self._queue.popleft()])
        self._wait_for_next(deadline)

    def _check_end(self) -> None:
        if self._on_end and self.player.is_over:
            self._on_end()

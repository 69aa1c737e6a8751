"""One end of an open WebSocket, as whole messages. websockets does the framing."""

from collections.abc import Callable, Sequence
from logging import Logger

from websockets.frames import Frame, Opcode
from websockets.protocol import Protocol, Side, State

from cassette import limits
from cassette.formats.messages import utf8_text
from cassette.http.messages import BROKEN, NO_CLOSE_CODE, Message, Sender

_DATA = (Opcode.TEXT, Opcode.BINARY, Opcode.CONT)
_LONGEST_REASON = 123
_NOT_TEXT = 1007
_TOO_BIG = 1009
# Its log would be the application's when cassette runs inside one, and would show secrets.
_SILENT = Logger("cassette.websocket", level=100)


class WebSocketEnd:
    """Speaks to a `peer` through `write`. Pings and the closing handshake are answered here.

    `fault` says what the peer did wrong, if that has ended the connection.
    """

    def __init__(self, peer: Sender, write: Callable[[bytes], None]) -> None:
        self.fault = ""
        self._peer = peer
        self._write = write
        side = Side.SERVER if peer == "client" else Side.CLIENT
        self._protocol = Protocol(side, max_size=limits.MESSAGE_BYTES, logger=_SILENT)
        self._fragments: list[Frame] = []

    @property
    def is_open(self) -> bool:
        return self._protocol.state is State.OPEN

    @property
    def peer_closed(self) -> bool:
        return self._protocol.close_rcvd is not None

    @property
    def is_over(self) -> bool:
        """Whether nothing more is to be expected of the peer."""
        return bool(self.fault) or self.peer_closed

    def receive(self, data: bytes) -> list[Message]:
        """The messages that these bytes complete. Those that crossed our close are dropped."""
        protocol = self._protocol
        was_open = self.is_open
        protocol.receive_data(data)
        messages = []
        for frame in protocol.events_received():
            assert isinstance(frame, Frame)
            if frame.opcode in _DATA:
                self._fragments.append(frame)
                if frame.fin:
                    messages += self._whole_message()
        if protocol.close_rcvd:
            close = protocol.close_rcvd
            messages.append(Message(self._peer, close.reason.encode(), close=int(close.code)))
        elif protocol.parser_exc and not self.fault:
            self.fault = f"the {self._peer} broke the WebSocket protocol"
            if protocol.close_sent and protocol.close_sent.code == _TOO_BIG:
                self.fault = f"a message is over {limits.MESSAGE_BYTES // limits.MB} MB"
        self._flush()
        return messages if was_open else []

    def send(self, messages: Sequence[Message]) -> None:
        """Send the messages in one write. A `BROKEN` close is for the caller to act out."""
        protocol = self._protocol
        if not self.is_open:
            return
        for message in messages:
            if message.close is not None:
                self._close(message.close, message.data)
                break
            if message.binary:
                protocol.send_binary(message.data)
            else:
                protocol.send_text(message.data)
        self._flush()

    def _close(self, code: int, reason: bytes) -> None:
        if code == NO_CLOSE_CODE:
            self._protocol.send_close()
        elif code != BROKEN:
            self._protocol.send_close(code, reason[:_LONGEST_REASON].decode(errors="ignore"))

    def _whole_message(self) -> list[Message]:
        binary = self._fragments[0].opcode is Opcode.BINARY
        data = b"".join([frame.data for frame in self._fragments])
        self._fragments.clear()
        if binary or utf8_text(data) is not None:
            return [Message(self._peer, data, binary)]
        self.fault = f"the {self._peer} sent text that is no UTF-8"
        self._protocol.fail(_NOT_TEXT)
        return []

    def _flush(self) -> None:
        data = b"".join(self._protocol.data_to_send())
        if data:
            self._write(data)

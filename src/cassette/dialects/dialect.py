"""What every dialect can do. A dialect only translates: it never matches, logs or forwards."""

from abc import abstractmethod
from collections.abc import Iterator

from cassette.dialects.draft import Draft
from cassette.dialects.model import Conversation, Failure, Reply
from cassette.http.streams import Framing
from cassette.values.json import Json

# A stream event's name (empty if it has none) and its payload: JSON, or bytes to send as they are.
Event = tuple[str, Json]


class Dialect:
    """One API of one provider.

    It is no `ABC`, with which `isinstance` is slow. mypy holds subclasses to its methods.
    """

    name: str
    provider: str
    # The model of a request that names none, in its body or its path.
    default_model = ""

    @abstractmethod
    def read_request(self, body: bytes) -> Conversation:
        """The conversation in a body. Raises one of `UNPARSABLE` if it is malformed."""

    @abstractmethod
    def write_failure(self, failure: Failure) -> Json:
        """The body of an error."""


class ReplyDialect(Dialect):
    """An API whose replies fit the reply model: one for chat or for embeddings."""

    framing: Framing | None = None
    # How this provider's generated ids begin. With None, a call has an id only if it is given one.
    reply_prefix = ""
    call_prefix: str | None = "call_"
    carries_calls = True
    carries_attachments = False
    # Whether a later request may name a reply's id in place of the conversation so far.
    holds_conversations = False

    @abstractmethod
    def read_whole(self, body: Json, draft: Draft) -> None:
        """Add an unstreamed reply to the draft. May raise any of `MISSHAPEN` if it is no reply."""

    @abstractmethod
    def write_whole(self, reply: Reply, asked: Conversation) -> Json:
        """The body of an unstreamed reply."""

    def writes_ids_plainly(self, asked: Conversation, reasons: bool) -> bool:
        """Whether a reply's ids and counts can be replaced in its bytes.

        `reasons` says whether the reply has reasoning.
        """
        # AWS's frames have checksums.
        return not (asked.stream and self.framing == "aws")


class ChatDialect(ReplyDialect):
    """An API whose replies may also come as a stream."""

    framing: Framing = "sse"
    # Whether a stream is whole once it has given a finish reason, with or without an end marker.
    ends_with_reason = False

    def read_event(self, name: str, data: Json, draft: Draft) -> None:
        """Add one event to the draft. Unless overridden, it is shaped like a whole reply."""
        self.read_whole(data, draft)

    @abstractmethod
    def write_events(self, reply: Reply, asked: Conversation, size: int) -> Iterator[Event]:
        """The stream, with text cut into pieces of at most `size`."""

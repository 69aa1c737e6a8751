"""What every media dialect does: it reads a prompt, and answers with a whole response."""

import re
from abc import abstractmethod
from contextlib import suppress
from typing import Generic, TypeVar

from msgspec import Struct, ValidationError
from msgspec.json import decode

from cassette.dialects.dialect import Dialect
from cassette.dialects.failures import openai_error
from cassette.dialects.media.model import decoded
from cassette.dialects.model import Conversation, Message
from cassette.http.messages import Request, Response
from cassette.values.json import UNPARSABLE, Json

_M = TypeVar("_M")


class MediaCall(Struct, gc=False):
    """A request to be answered. `stamp` makes generated ids unique.

    Where the API starts a job, the dialect fills `later` with the answer to each path that the
    client may then get.
    """

    request: Request
    asked: Conversation
    stamp: str
    created: int
    chunk_size: int
    later: dict[str, Response] = {}

    def url_of(self, path: str) -> str:
        """The address at which this client reaches a path."""
        request = self.request
        if request.origin and not request.via:
            return request.origin + path
        prefix = f"/~{request.upstream_name}" if request.upstream_name else ""
        scheme = _forwarded(request, "proto", "https?") or "http"
        host = _forwarded(request, "host", r"[\w.:\[\]-]+") or request.headers.get("host")
        return f"{scheme}://{host}{prefix}{path}"


def _forwarded(request: Request, name: str, pattern: str) -> str | None:
    """What the first reverse proxy says that its client asked for, if that is well-formed."""
    values = request.headers.get(f"x-forwarded-{name}", "").strip(", ")
    first = values.partition(",")[0].strip()
    return first if re.fullmatch(pattern, first) else None


class MediaDialect(Dialect, Generic[_M]):
    """An API that makes one medium. Its request is JSON or a form, and may hold a prompt."""

    provider = "openai"
    kind: str
    model_field = "model"
    # None where the request has no text to match.
    prompt_field: str | None = "prompt"
    write_failure = staticmethod(openai_error)

    def read_request(self, body: bytes) -> Conversation:
        fields = self.read_fields(body)
        model = _text(fields, self.model_field) or ""
        asked = Conversation(self.kind, model, stream=fields.get("stream") in (True, "true"))
        if self.prompt_field:
            prompt = _text(fields, self.prompt_field)
            if not prompt:
                raise ValidationError(f"Object missing required field `{self.prompt_field}`")
            asked.messages = [Message("user", prompt)]
        wanted = fields.get("response_format")
        if isinstance(wanted, str):
            asked.options = (wanted,)
        return asked

    def read_fields(self, body: bytes) -> dict[str, Json]:
        if not body.lstrip().startswith(b"--"):
            return decode(body, type=dict[str, Json])
        from cassette.http.multipart import parse_multipart

        parts = parse_multipart(body)
        if parts is None:
            raise ValidationError("The multipart body is not whole")
        fields = [part for part in parts if part.filename is None]
        return {field.name or "": field.content.decode(errors="replace") for field in fields}

    @abstractmethod
    def write_media(self, media: _M, call: MediaCall) -> Response:
        """The response. If it is a stream of events, it has one a chunk."""


class _OperationQuery(Struct, rename="camel"):
    operation_name: str


def job_asked_after(request: Request) -> str | None:
    """The key in `MediaCall.later` that a request would want: its path, or Vertex's job name."""
    is_cancellation = request.method == "PUT" and request.path.endswith("/cancel")
    if request.method in ("GET", "HEAD") or is_cancellation:
        return request.path
    if request.path.endswith(":fetchPredictOperation"):
        with suppress(*UNPARSABLE):
            return decode(request.body, type=_OperationQuery).operation_name
    return None


class _Prediction(Struct):
    instances: list[dict[str, Json]]


def first_instance(body: bytes) -> dict[str, Json]:
    """The fields of a request to one of Google's `predict` methods."""
    return next(iter(decode(body, type=_Prediction).instances), {})


def file_response(content_type: str, data: str) -> Response:
    """A response whose body is the bytes of this base64."""
    return Response(200, (("content-type", content_type),), (decoded(data),))


def _text(fields: dict[str, Json], name: str) -> str | None:
    value = fields.get(name)
    if value is not None and not isinstance(value, str):
        raise ValidationError(f"Expected `str` - at `$.{name}`")
    return value

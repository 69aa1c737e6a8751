"""Errors in each provider's own shape."""

from typing import NamedTuple

from cassette.dialects.model import Failure
from cassette.values.json import Json


class _ErrorNames(NamedTuple):
    """What each provider calls the error of one HTTP status."""

    anthropic: str
    google: str
    bedrock: str


_NAMES = {
    400: ("invalid_request_error", "INVALID_ARGUMENT", "ValidationException"),
    401: ("authentication_error", "UNAUTHENTICATED", "UnrecognizedClientException"),
    403: ("permission_error", "PERMISSION_DENIED", "AccessDeniedException"),
    404: ("not_found_error", "NOT_FOUND", "ResourceNotFoundException"),
    408: ("timeout_error", "DEADLINE_EXCEEDED", "ModelTimeoutException"),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED", "ThrottlingException"),
    500: ("api_error", "INTERNAL", "InternalServerException"),
    501: ("api_error", "UNIMPLEMENTED", "InternalServerException"),
    503: ("api_error", "UNAVAILABLE", "ServiceUnavailableException"),
    504: ("timeout_error", "DEADLINE_EXCEEDED", "ModelTimeoutException"),
    529: ("overloaded_error", "UNAVAILABLE", "ServiceUnavailableException"),
}


def _names(status: int) -> _ErrorNames:
    if status not in _NAMES:
        status = 400 if status < 500 else 500
    return _ErrorNames(*_NAMES[status])


def _openai_type(status: int) -> str:
    if status == 429:
        return "rate_limit_error"
    if status < 500:
        return "invalid_request_error"
    return "server_error"


def openai_error(failure: Failure) -> Json:
    return {
        "error": {
            "message": failure.message,
            "type": failure.type or _openai_type(failure.status),
            "param": failure.param,
            "code": failure.code,
        }
    }


def mistral_error(failure: Failure) -> Json:
    """Mistral has OpenAI's fields at the top. Clients written for OpenAI call it too."""
    body = openai_error(failure)
    return {"object": "error", **body["error"], **body}


def openrouter_error(failure: Failure) -> Json:
    error: Json = {"code": failure.status, "message": failure.message}
    if failure.metadata is not None:
        error["metadata"] = failure.metadata
    return {"error": error}


def openrouter_video_error(failure: Failure) -> Json:
    """OpenRouter's error, with the `type` that aimock sends on these routes."""
    body = openrouter_error(failure)
    body["error"]["type"] = failure.type or _openai_type(failure.status)
    return body


def anthropic_error(failure: Failure) -> Json:
    error = {"type": failure.type or _names(failure.status).anthropic, "message": failure.message}
    # Anthropic has no codes, but aimock's clients tell its chaos by one.
    if failure.code and failure.code.startswith("chaos_"):
        error["code"] = failure.code
    return {"type": "error", "error": error}


def google_status(status: int) -> str:
    return _names(status).google


def google_error(failure: Failure) -> Json:
    status = failure.type or google_status(failure.status)
    return {"error": {"code": failure.status, "message": failure.message, "status": status}}


def interactions_error(failure: Failure) -> Json:
    code = failure.type or google_status(failure.status)
    return {"error": {"code": code, "message": failure.message}}


def xai_error(failure: Failure) -> Json:
    return {"code": failure.code or _openai_type(failure.status), "error": failure.message}


def bedrock_error(failure: Failure) -> Json:
    """AWS's fields, beside the Anthropic error that aimock sends."""
    kind = failure.type or ""
    # AWS's clients choose the exception by `__type`, so another provider's word will not do.
    if not kind.endswith("Exception"):
        kind = _names(failure.status).bedrock
    return {"__type": kind, "message": failure.message, **anthropic_error(failure)}


def cohere_error(failure: Failure) -> Json:
    """Cohere's message, beside the OpenAI error that aimock sends."""
    return {"message": failure.message, **openai_error(failure)}


def ollama_error(failure: Failure) -> Json:
    return {"error": failure.message}


def read_failure(status: int, body: Json) -> Failure:
    """The error in a body of any provider's shape. A body of another shape becomes the message."""
    error = body
    if isinstance(error, list) and error:
        error = error[0]
    if isinstance(error, dict):
        error = error.get("error") or error
    if not isinstance(error, dict):
        return Failure(status, str(error))
    return Failure(
        status,
        message=_first_of(error, "message", "Message", "detail") or "",
        type=_first_of(error, "type", "status", "__type"),
        code=_first_of(error, "code"),
        param=_first_of(error, "param"),
    )


def _first_of(error: dict[str, Json], *keys: str) -> str | None:
    for key in keys:
        if error.get(key):
            return str(error[key])
    return None

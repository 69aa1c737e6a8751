"""Headers that change from call to call, or say nothing about it, stay off a tape."""

from functools import lru_cache

from msgspec.structs import replace

from cassette.http.messages import REDACTED, Record, Request
from cassette.values.regexes import lazy_regex

_REQUEST_NOISE = lazy_regex(
    r"accept-encoding|connection|content-length|cookie|date|expect|host"
    r"|user-agent|keep-alive|te|transfer-encoding|proxy-.*|sec-fetch-.*|traceparent|tracestate"
    r"|baggage|sentry-trace|idempotency-key|x-cassette-.*|x-(?:client-)?request-id"
    r"|x-stainless-.*|x-fern-.*|amz-sdk-.*|x-amz-(?:date|user-agent|content-sha256)"
    r"|x-goog-api-client|x-server-timeout"
)
_RESPONSE_NOISE = lazy_regex(
    r"age|alt-svc|date|expect-ct|expires|nel|pragma|report-to|server|server-timing|vary|via"
    r"|strict-transport-security|content-security-policy|cross-origin-.*|permissions-policy"
    r"|referrer-policy|timing-allow-origin|trace(?:parent|response)|cf-.*|x-cassette|x-cache.*"
    r"|x-(?:content-type-options|frame-options|xss-protection|robots-tag|powered-by)"
    r"|x-(?:envoy|kong|openai-proxy)-.*|x-cloud-trace-context|x-amzn-trace-id|x-amz-cf-.*"
    r"|openai-(?:processing-ms|organization|project)|anthropic-organization-id"
)
_CDN_COOKIES = ("__cf", "_cfuvid=")


@lru_cache(maxsize=1024)
def _is_request_noise(name: str) -> bool:
    return _REQUEST_NOISE.fullmatch(name) is not None


@lru_cache(maxsize=1024)
def _is_response_noise(name: str, status: int) -> bool:
    if _RESPONSE_NOISE.fullmatch(name):
        return True
    # What is left of a quota matters only once it has run out.
    return "ratelimit" in name and status != 429


def has_own_cookie(header: str) -> bool:
    """Whether a `Cookie` header holds more than what a CDN has handed out."""
    cookies = [cookie.strip() for cookie in header.split(";")]
    return any(cookie and not cookie.startswith(_CDN_COOKIES) for cookie in cookies)


def quiet_request(request: Request, keep: tuple[str, ...] = ()) -> Request:
    """The request without its dropped headers. `keep` names those that count in a match."""
    headers = {n: v for n, v in request.headers.items() if n in keep or not _is_request_noise(n)}
    for name, anything in (("accept", "*/*"), ("accept-language", "*")):
        if headers.get(name) == anything and name not in keep:
            del headers[name]
    # That a call had a cookie may be all that tells it from one that was refused.
    cookie = request.headers.get("cookie")
    if cookie and "cookie" not in keep and has_own_cookie(cookie):
        headers["cookie"] = REDACTED
    return replace(request, headers=headers)


def without_noise(record: Record, keep: tuple[str, ...] = ()) -> Record:
    """The call without the dropped headers of its request and its response."""
    headers = []
    for name, value in record.response.headers:
        is_cdn_cookie = name == "set-cookie" and value.startswith(_CDN_COOKIES)
        if not is_cdn_cookie and not _is_response_noise(name, record.response.status):
            headers.append((name, value))
    response = replace(record.response, headers=tuple(headers))
    return replace(record, request=quiet_request(record.request, keep), response=response)

"""Which dialect a path speaks, and what a call says in the terms of the model."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib import import_module

from msgspec import Struct
from msgspec.json import Decoder
from msgspec.structs import replace

from cassette.dialects.dialect import ChatDialect, Dialect, ReplyDialect
from cassette.dialects.draft import MISSHAPEN, Draft
from cassette.dialects.failures import read_failure
from cassette.dialects.model import Conversation, Failure, Reply
from cassette.http.messages import Request, Response, split_upstream_name
from cassette.http.streams import Framing, event_data, framing_of, split_events
from cassette.values.json import UNPARSABLE, Json, parse_json, parse_leniently

_AZURE = r"(?:/deployments/(?P<model>[^/]+))?"
_GOOGLE = r"/(?:models|tunedModels|endpoints)/(?P<model>[^/:]+):"
# Gateways put prefixes of their own before these, so only a path's end counts. The first fit wins.
_ENDINGS: tuple[tuple[str, str], ...] = (
    (_AZURE + "/chat/completions", "openai_chat.OpenAIChat"),
    (_AZURE + "/responses", "openai_responses.OpenAIResponses"),
    ("/v1/messages", "anthropic.Anthropic"),
    (r"/v1(?:alpha|beta\d*)?(?:/projects/.+)?/interactions", "interactions.Interactions"),
    (_GOOGLE + "(?:generateContent|(?P<stream>streamGenerateContent))", "gemini.Gemini"),
    ("/publishers/anthropic" + _GOOGLE + "(?:rawPredict|streamRawPredict)", "anthropic.Anthropic"),
    (r"/model/(?P<model>.+)/converse(?P<stream>-stream)?", "bedrock.BedrockConverse"),
    (r"/model/(?P<model>.*cohere\.embed.*)/invoke", "embeddings.BedrockCohereEmbeddings"),
    (r"/model/(?P<model>.*titan-embed.*)/invoke", "embeddings.TitanEmbeddings"),
    (r"/model/(?P<model>.+)/invoke(?P<stream>-with-response-stream)?", "bedrock.BedrockInvoke"),
    ("/v2/chat", "cohere.Cohere"),
    ("/api/chat", "ollama.OllamaChat"),
    ("/api/generate", "ollama.OllamaGenerate"),
    ("/api/embed(?:dings)?", "embeddings.OllamaEmbeddings"),
    (_AZURE + "/embeddings", "embeddings.OpenAIEmbeddings"),
    ("/v2/embed", "embeddings.CohereEmbeddings"),
    (_GOOGLE + "embedContent", "embeddings.GeminiEmbeddings"),
    (_GOOGLE + "batchEmbedContents", "embeddings.GeminiBatchEmbeddings"),
    ("/models/(?P<model>[^/:]*embedding[^/:]*):predict", "embeddings.VertexEmbeddings"),
)
# Routes that only fixtures read: a Realtime turn, and media, which the model has no words for.
_FIXTURE_ENDINGS: tuple[tuple[str, str], ...] = (
    ("/realtime", "openai_realtime.OpenAIRealtime"),
    (_AZURE + "/images/generations", "media.images.OpenAIImages"),
    (_AZURE + "/images/edits", "media.images.OpenAIImageEdits"),
    (_GOOGLE + "predict", "media.images.Imagen"),
    (_AZURE + "/audio/speech", "media.audio.OpenAISpeech"),
    (_AZURE + "/audio/transcriptions", "media.audio.OpenAITranscription"),
    (_AZURE + "/audio/translations", "media.audio.OpenAITranslation"),
    ("/v1/text-to-speech/[^/]+(?:/stream)?", "media.audio.ElevenLabsSpeech"),
    ("/v1/sound-generation", "media.audio.ElevenLabsSound"),
    ("/v1/music(?:/stream)?", "media.audio.ElevenLabsMusic"),
    ("/fal/(?:run|queue/submit)/(?P<model>.+)", "media.audio.FalAudio"),
    ("/api/v1/videos", "media.videos.OpenRouterVideos"),
    ("/videos/generations", "media.videos.XaiVideos"),
    ("/videos", "media.videos.OpenAIVideos"),
    ("/publishers/google" + _GOOGLE + "predictLongRunning", "media.videos.VertexVeo"),
    (_GOOGLE + "predictLongRunning", "media.videos.Veo"),
)
# Providers that answer in a form of their own, by what gives them away in a request's URL or
# user agent. Through a base URL, nothing but their SDK's name may.
_VARIANTS: tuple[tuple[str, str, str], ...] = (
    ("openai-chat", r"mistral", "openai_variants.Mistral"),
    ("openai-embeddings", r"mistral", "embeddings.MistralEmbeddings"),
    ("openai-chat", r"openrouter|^/api/v1/", "openai_variants.OpenRouter"),
    ("openai-chat", r"groq|^/openai/v1/", "openai_variants.Groq"),
)
# Where the providers themselves have them.
USUAL_PATHS = (
    "/v1/chat/completions",
    "/v1/responses",
    "/v1/embeddings",
    "/v1/messages",
    "/openai/deployments/{model}/chat/completions",
    "/openai/deployments/{model}/embeddings",
    "/v1beta/models/{model}:generateContent",
    "/v1beta/models/{model}:streamGenerateContent",
    "/v1beta/models/{model}:embedContent",
    "/v1beta/models/{model}:batchEmbedContents",
    "/model/{model}/invoke",
    "/model/{model}/invoke-with-response-stream",
    "/model/{model}/converse",
    "/model/{model}/converse-stream",
    "/v2/chat",
    "/v2/embed",
    "/api/chat",
    "/api/generate",
    "/api/embed",
    "/api/embeddings",
    "/v1beta/interactions",
    "/api/v1/chat/completions",
    "/v1/images/generations",
    "/v1/images/edits",
    "/v1beta/models/{model}:predict",
    "/v1/audio/speech",
    "/v1/audio/transcriptions",
    "/v1/audio/translations",
    "/v1/text-to-speech/{voice}",
    "/v1/sound-generation",
    "/v1/music",
    "/v1/videos",
    "/v1/videos/generations",
    "/api/v1/videos",
    "/v1beta/models/{model}:predictLongRunning",
)
_LONGEST_ROUTE = 2048
_PROVIDER_BY_HOST = {
    "openai.azure.com": "azure",
    "openai.com": "openai",
    "anthropic.com": "anthropic",
    "generativelanguage.googleapis.com": "gemini",
    "aiplatform.googleapis.com": "vertex",
    "groq.com": "groq",
    "mistral.ai": "mistral",
    "cohere.com": "cohere",
    "cohere.ai": "cohere",
    "openrouter.ai": "openrouter",
    "deepseek.com": "deepseek",
    "api.x.ai": "xai",
    "ollama.com": "ollama",
    ":11434": "ollama",
}


class Route(Struct, frozen=True):
    """A dialect, with what the path itself says: a default model, and whether to stream."""

    dialect: Dialect
    model: str
    stream: bool

    def read(self, body: bytes) -> Conversation:
        """The conversation in a body. Raises one of `UNPARSABLE` if it is malformed."""
        asked = parse_leniently(body, self.dialect.read_request)
        if not asked.model:
            asked.model = self.model or self.dialect.default_model
        if self.stream:
            asked.stream = True
        return asked


@cache
def _dialect(name: str) -> Dialect:
    """The dialect named `module.Class`.

    It is imported on first use: most runs speak one, and building them all slows the start.
    """
    module, _, kind = name.rpartition(".")
    dialect: Dialect = getattr(import_module(f"cassette.dialects.{module}"), kind)()
    return dialect


def _first_fit(path: str, endings: tuple[tuple[str, str], ...]) -> Route | None:
    path = path.partition("?")[0].removesuffix("/")[-_LONGEST_ROUTE:]
    for ending, name in endings:
        found = re.search(ending + "$", path)
        if found:
            said = found.groupdict()
            return Route(_dialect(name), said.get("model") or "", bool(said.get("stream")))
    return None


@lru_cache(maxsize=1024)
def route_for(path: str) -> Route | None:
    """The route of a chat or embedding call."""
    return _first_fit(path, _ENDINGS)


@lru_cache(maxsize=1024)
def served_route(path: str, origin: str = "", user_agent: str = "") -> Route | None:
    """The route on which fixtures answer a request: for media too, and in its provider's form."""
    route = route_for(path)
    if route is None:
        return _first_fit(path, _FIXTURE_ENDINGS)
    # A host says more than the client does, since one SDK may call many providers.
    for clue in (origin, user_agent.lower(), path):
        for name, sign, variant in _VARIANTS:
            if name == route.dialect.name and re.search(sign, clue):
                return replace(route, dialect=_dialect(variant))
    return route


def served_dialect(request: Request) -> Dialect | None:
    route = served_route(request.path, request.origin, request.headers.get("user-agent", ""))
    return route.dialect if route else None


def dialect_for(path: str) -> ReplyDialect | None:
    route = route_for(path)
    if route and isinstance(route.dialect, ReplyDialect):
        return route.dialect
    return None


def read_conversation(request: Request) -> Conversation | None:
    """The conversation in a request; None for an unknown route or a malformed body."""
    route = route_for(request.path)
    if route is None:
        return None
    try:
        return route.read(request.body)
    except UNPARSABLE:
        return None


def read_reply(request: Request, response: Response) -> Reply | Failure | None:
    """What a response says; None for an unknown route, or a body that is no reply on it."""
    dialect = dialect_for(request.path)
    if dialect is None:
        return None
    if response.status >= 400:
        return read_failure(response.status, _json_or_text(response.body))
    framing = framing_of(response)
    try:
        if framing and isinstance(dialect, ChatDialect):
            return _read_stream(dialect, response, framing)
        return _read_whole(dialect, response)
    except (*MISSHAPEN, *UNPARSABLE):
        return None


def _read_stream(dialect: ChatDialect, response: Response, framing: Framing) -> Reply | Failure:
    draft = Draft()
    for name, data in _json_events(response.body, framing):
        error = _error_in(name, data)
        if error:
            return read_failure(response.status, error)
        dialect.read_event(name, data, draft)
    return draft.finish()


def _read_whole(dialect: ReplyDialect, response: Response) -> Reply | Failure:
    body = parse_json(response.body)
    error = _error_in("", body)
    if error:
        return read_failure(response.status, error)
    draft = Draft()
    dialect.read_whole(body, draft)
    return draft.finish()


def _json_or_text(body: bytes) -> Json:
    try:
        return parse_json(body)
    except UNPARSABLE:
        return body.decode(errors="replace")


def _json_events(body: bytes, framing: Framing) -> Iterator[tuple[str, Json]]:
    """The events that hold an object: no comment, `[DONE]`, or event that was cut in two."""
    for event in split_events(body, framing):
        name, data = event_data(event, framing)
        value = _json_or_text(data)
        if isinstance(value, dict):
            yield name, value


def _error_in(name: str, data: Json) -> Json:
    """An error that came after the status had been sent."""
    if not isinstance(data, dict):
        return None
    if name.endswith("Exception") or data.get("type") == "error":
        return data
    if data.get("type") == "response.failed":
        return data["response"].get("error")
    return data.get("error")


class _NamesModel(Struct):
    model: str | None = None


_decode_model = Decoder(_NamesModel).decode


def model_of(request: Request) -> str | None:
    """The model that the body names, on any route, or else the one in the path."""
    try:
        named = parse_leniently(request.body, _decode_model).model
    except UNPARSABLE:
        named = None
    if named:
        return named
    route = route_for(request.path)
    if route and route.model:
        return route.model
    return None


def provider_of(request: Request) -> str | None:
    """Who is called: told by the host, else by the upstream's name, else by the dialect."""
    host = request.host
    for ending, provider in _PROVIDER_BY_HOST.items():
        if host.endswith(ending):
            return provider
    named = request.upstream_name or split_upstream_name(request.path)[0]
    if named:
        return named
    dialect = dialect_for(request.path)
    return dialect.provider if dialect else None

"""A suite's vcrpy options, and what they do to each call on its way into and out of a cassette."""

import inspect
import re
from collections.abc import Callable, Iterable
from copy import copy, deepcopy
from enum import StrEnum
from typing import Any, Self

from cassette.errors import CassetteError, did_you_mean
from cassette.formats.messages import header_pairs
from cassette.http.compression import decompress, is_known
from cassette.http.served_encoding import SERVED_AS
from cassette.vcrpy.filters import Replacements, filter_body, filter_query, swap_sensitive_data
from cassette.vcrpy.matchers import BUILT_IN, Matcher
from cassette.vcrpy.messages import Headers, Interaction, VcrRequest, VcrResponse, copied

_LOCALHOST = ("localhost", "127.0.0.1", "0.0.0.0", "::1")


class RecordMode(StrEnum):
    """When a call goes upstream. `rewrite` is pytest-recording's, and starts from nothing."""

    NONE = "none"
    ONCE = "once"
    NEW_EPISODES = "new_episodes"
    ANY = "any"
    ALL = "all"
    REWRITE = "rewrite"


class VcrSettings:
    """The options of `vcr.VCR`, which a suite gives as keywords or sets as attributes.

    As there, a keyword that means nothing is no error.
    """

    record_mode: str = RecordMode.ONCE
    match_on: Iterable[str] = ("method", "scheme", "host", "port", "path", "query")
    additional_matchers: Iterable[str] = ()
    allow_playback_repeats = False
    drop_unused_requests = False
    record_on_exception = True

    filter_headers: Iterable[Any] = ()
    filter_query_parameters: Iterable[Any] = ()
    filter_post_data_parameters: Iterable[Any] = ()
    filter_nested_post_data_parameters = False
    filter_sensitive_data: Any = ()
    ignore_hosts: Iterable[str | re.Pattern[str]] = ()
    ignore_localhost = False
    decode_compressed_response = False

    # Each is a function, or several.
    before_record: Any = None
    before_record_request: Any = None
    before_record_response: Any = None
    before_save_interaction: Any = None
    after_load_interaction: Any = None

    serializer = "yaml"
    persister: Any = None
    cassette_library_dir: Any = None
    path_transformer: Callable[[str], str] | None = None

    def __init__(self, **options: Any) -> None:
        self.matchers = dict(BUILT_IN)
        #: The suite's own. YAML and JSON are there without it.
        self.serializers: dict[str, Any] = {}
        vars(self).update(options)

    def register_matcher(self, name: str, matcher: Matcher) -> None:
        self.matchers[name] = matcher

    def register_serializer(self, name: str, serializer: Any) -> None:
        self.serializers[name] = serializer

    def register_persister(self, persister: Any) -> None:
        self.persister = persister

    @staticmethod
    def ensure_suffix(suffix: str) -> Callable[[str], str]:
        return lambda path: str(path).removesuffix(suffix) + suffix

    def with_options(self, options: dict[str, Any]) -> Self:
        settings = copy(self)
        vars(settings).update(options)
        return settings

    @property
    def mode(self) -> RecordMode:
        name = getattr(self.record_mode, "value", self.record_mode)
        try:
            return RecordMode(name)
        except ValueError:
            cause = f"record_mode is {name!r}, but must be {', '.join(RecordMode)}"
            raise CassetteError(cause) from None

    @property
    def chosen_matchers(self) -> dict[str, Matcher]:
        chosen = {}
        for name in (*self.match_on, *self.additional_matchers):
            if name not in self.matchers:
                raise CassetteError(
                    f"there is no matcher {name}{did_you_mean(name, self.matchers)}"
                )
            chosen[name] = self.matchers[name]
        return chosen

    @property
    def may_ignore_requests(self) -> bool:
        return bool(self.ignore_hosts or self.ignore_localhost or self._request_hooks)

    @property
    def _request_hooks(self) -> list[Any]:
        return _functions(self.before_record_request or self.before_record)

    def filtered_request(self, request: VcrRequest) -> VcrRequest | None:
        """A copy as it is matched and stored. None for one that the cassette leaves alone."""
        request = request.copy()
        Replacements(self.filter_headers).apply(request.headers, request)
        filter_query(request, Replacements(self.filter_query_parameters))
        fields = Replacements(self.filter_post_data_parameters)
        filter_body(request, fields, nested=self.filter_nested_post_data_parameters)
        if self._ignores(request.host or ""):
            return None
        for hook in self._request_hooks:
            request = hook(request)
            if not request:
                return None
        return request

    def filtered_response(self, given: VcrResponse) -> VcrResponse | None:
        """A copy as it is stored. None for one that is to stay off the cassette."""
        response: VcrResponse = copied(given)
        # A hook spells a header as the server did, which the proxy does not keep.
        response["headers"] = Headers(response.get("headers") or {})
        if self.decode_compressed_response:
            _decode(response)
        for hook in _functions(self.before_record_response):
            response = hook(response)
            if response is None:
                return None
        response["headers"] = dict(response.get("headers") or {})
        return response

    def as_loaded(self, call: Interaction, cassette: object) -> Interaction | None:
        """A stored call as a test is served it. As in vcrpy, the filters apply once more."""
        call = swap_sensitive_data(call, self.filter_sensitive_data, hide=False)
        loaded = _through(self.after_load_interaction, call, cassette)
        if loaded is None:
            return None
        request = self.filtered_request(loaded.request)
        if request is None:
            return None
        response = self.filtered_response(loaded.response)
        return None if response is None else Interaction(request, response)

    def as_saved(self, call: Interaction, cassette: object) -> Interaction | None:
        saved = _through(self.before_save_interaction, deepcopy(call), cassette)
        if saved is None:
            return None
        return swap_sensitive_data(saved, self.filter_sensitive_data, hide=True)

    def _ignores(self, host: str) -> bool:
        if self.ignore_localhost and host in _LOCALHOST:
            return True
        for ignored in self.ignore_hosts:
            if ignored == host or (isinstance(ignored, re.Pattern) and ignored.fullmatch(host)):
                return True
        return False


def _functions(option: Any) -> list[Any]:
    if not option:
        return []
    return list(option) if isinstance(option, Iterable) else [option]


def _through(hooks: Any, call: Interaction, cassette: object) -> Interaction | None:
    """Put a call to hooks that take its request and response, and perhaps the cassette."""
    for hook in _functions(hooks):
        if len(inspect.signature(hook).parameters) > 2:
            result = hook(*call, cassette)
        else:
            result = hook(*call)
        if result is None:
            return None
        call = Interaction(*result)
    return call


def _decode(response: VcrResponse) -> None:
    headers = response["headers"]
    headers.pop(SERVED_AS, None)
    encoding = dict(header_pairs(dict(headers))).get("content-encoding")
    body = (response.get("body") or {}).get("string")
    if not (encoding and body and is_known(encoding)):
        return
    plain = decompress(body, encoding)
    if plain is None:  # a client has decoded it, and left the header
        plain = body
    response["body"]["string"] = plain
    del headers["content-encoding"]
    headers["content-length"] = [str(len(plain))]

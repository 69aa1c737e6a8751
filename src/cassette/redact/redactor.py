"""Masks calls and text, and remembers the credentials that it meets, to mask them by value."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import combinations, islice
from typing import TypeVar
from urllib.parse import unquote, unquote_plus, urlencode

import msgspec
from msgspec.structs import replace

from cassette.http.aws_frames import encode_frame
from cassette.http.compression import decompressed
from cassette.http.messages import REDACTED, HeaderPairs, Record, Request, Response, basic_login
from cassette.http.streams import event_data
from cassette.redact import masks
from cassette.redact.credentials import Credential, Places, path_of
from cassette.redact.escapes import string_content
from cassette.redact.known import Known
from cassette.redact.masker import Masker
from cassette.redact.masks import MASK, Found
from cassette.redact.numbering import NumberingMasker
from cassette.redact.recorded import RecordedTexts, has_mask
from cassette.redact.stand_ins import is_placeholder
from cassette.values.json import Json
from cassette.values.paths import Path
from cassette.values.regexes import lazy_regex

_REFUSALS = (400, 401, 403)
_USER_PART = lazy_regex(r"(\w+://)([^/?#]*)@")
_MOST_PARAMETERS = 12
_FORM = "application/x-www-form-urlencoded"

T = TypeVar("T")


class Redactor:
    """Masks the secrets in calls and their parts, and learns credentials as it goes.

    `paths` name more secrets, `keep` names that hold none, and `credentials` are known from the
    start. `of_run` holds those that it shares with other redactors. What a person or another tool
    has already masked is left as it is, except for matching.
    """

    def __init__(
        self,
        paths: Iterable[str] = (),
        keep: Iterable[str] = (),
        credentials: Iterable[str] = (),
        of_run: Known | None = None,
    ) -> None:
        self._places = Places(paths, keep)
        self._known = Known(of_run)
        for credential in credentials:
            self._known.add(credential)
        self._masker = Masker(self._places, self._known)
        # Rises with each new credential, which may stand unmasked in what came before.
        self.learned = 0

    @property
    def has_body_paths(self) -> bool:
        return bool(self._places.body_paths)

    @cached_property
    def _by_name_and_shape(self) -> Masker:
        return Masker(self._places, Known())

    def record(self, record: Record) -> Record:
        self.learn_from_refusal(record)
        request = self.request(record.request)
        if request.body != record.request.body:
            self.learn_from_login(record.request, record.response.body)
        return replace(record, request=request, response=self.response(record.response))

    def request(self, request: Request, *, placeholders: bool = False) -> Request:
        request = decompressed(request)
        masked = self._masker.request(request, placeholders=placeholders)
        # A credential is masked where it stands, so what has not changed holds none.
        if masked != request and self._learns(self._credentials(request, masked)):
            return self._masker.request(request, placeholders=placeholders)
        return masked

    def response(self, response: Response) -> Response:
        if response.messages:
            from cassette.redact.dialogues import masked_messages

            head = self.response(replace(response, messages=()))
            return replace(head, messages=masked_messages(response.messages, self))
        masked = self._masker.response(response)
        if masked != response and self.learn_from(response):
            return self._masker.response(response)
        return masked

    def learn(self, credentials: Iterable[str]) -> None:
        self._learns((credential, MASK) for credential in credentials)

    def learn_from_document(self, document: Json) -> None:
        """Learn a document's secrets, for a report that shows values without the names nearby."""
        data = json.dumps(document, skipkeys=True, default=_as_json).encode()
        secrets = self._masker.secrets(data, readable=False)
        written = {data[found.start : found.end] for found in secrets if found.mask == MASK}
        self.learn(string_content(secret).decode(errors="replace") for secret in written)

    def learn_from_refusal(self, record: Record) -> None:
        """An error may quote the key that it refuses, however much that looks like an id."""
        if record.response.status in _REFUSALS:
            self._learns(self._places.in_parameters(record.request.query, "query", refused=True))

    def learn_from_sent(self, request: Request) -> None:
        """Learn the credentials of a request that has matched as it is, and so was never masked."""
        self._learns(self._places.in_request(request, with_body=False))

    def learn_from(self, response: Response) -> bool:
        """Learn the credentials that a response hands out, and say whether any is new."""
        in_headers = self._places.in_headers(response.headers)
        in_body = self._places.in_response_body(response.body)
        return self._learns([*in_headers, *in_body])

    def learn_from_login(self, request: Request, answer: bytes) -> None:
        """Learn the session's id in an answer, if the request sent a password."""
        self._learns(self._places.in_login_answer(request, answer))

    def url(self, url: str) -> str:
        """A URL or a bare path with its user part, path and query masked."""
        address, mark, query = self._without_login(url).partition("?")
        self._learns(self._places.in_url(address, query))
        path = path_of(address)
        origin = address.removesuffix(path)
        masked_path = self._masker.path(origin, path, path)
        return self.text(origin) + masked_path + mark + self._masker.query(query, address)

    def headers(self, headers: HeaderPairs) -> HeaderPairs:
        """Stored headers without their secrets. A dummy key or a CDN's cookie is none."""
        if self._masker.stored_headers(headers) == headers:
            return headers
        self._learns(self._places.in_headers(headers))
        return self._masker.stored_headers(headers)

    def cookie(self, value: str, name: str = "name") -> str:
        """The value of one stored cookie, which is masked unless its name is a harmless one."""
        pair = f"{re.sub('[=;]', '', name)}={value}"
        [(_, masked)] = self.headers((("cookie", pair),))
        return masked.partition("=")[2]

    def parameter(self, name: str, value: Json) -> Json:
        """The value of one parameter, masked if it would be in a query or in a form."""
        pair = urlencode({name: value})
        self._learns(self._places.in_parameters(pair, "query"))
        in_form = self.request_body(pair.encode(), _FORM).decode()
        in_query = self._masker.query(pair)
        for masked in (in_query, in_form):
            if masked != pair:
                return unquote_plus(masked.partition("=")[2])
        return value

    def request_body(self, body: bytes, content_type: str) -> bytes:
        masked = self._masker.request_body(body, content_type)
        if masked != body and self._learns(self._places.in_request_body(body, content_type)):
            return self._masker.request_body(body, content_type)
        return masked

    def response_body(self, body: bytes, content_type: str) -> bytes:
        return self.response(Response(200, (("content-type", content_type),), (body,))).body

    def binary(self, data: bytes) -> bytes:
        """The data with masks that are as long as its secrets, so that nothing in it moves."""
        secrets = self._masker.secrets(data)
        return self._masker.binary(data, secrets) if secrets else data

    def payloads(self, payloads: list[bytes]) -> list[bytes]:
        """The payloads of one stream's events, masked together: a secret may span several."""
        # Frames hold any payload whole, whatever kind of stream it came from.
        frames = tuple([encode_frame({}, payload) for payload in payloads])
        masked = self._masker.events(frames, "aws")
        if masked == frames:
            return payloads
        if self._learns(self._places.in_response_body(b"".join(frames))):
            masked = self._masker.events(frames, "aws")
        return [event_data(frame, "aws")[1] for frame in masked]

    def secrets_in(self, data: bytes) -> list[Found]:
        return self._masker.secrets(data)

    def text(self, text: str) -> str:
        return self._masker.text(text)

    def test_id(self, test: str) -> str:
        """A test's id, masked. Dashes join parameters and are in keys, so each run is tried."""
        data = test.encode(errors="surrogatepass")
        dashes = [dash.start() for dash in islice(re.finditer(b"-", data), _MOST_PARAMETERS)]
        secrets = []
        for before, end in combinations([-1, *dashes, len(data)], 2):
            start = before + 1
            for found in self._masker.secrets(data[start:end], readable=False):
                secrets.append(Found(start + found.start, start + found.end))
        return masks.masked(data, masks.merged(secrets)).decode(errors="surrogatepass")

    def at_path(self, path: Path, value: Json) -> Json:
        """A document's value at `path`, with the user's own paths masked as they are in a body."""
        tree = value
        for step in reversed(path):
            tree = {step: tree} if isinstance(step, str) else [*[None] * step, tree]
        tree = self._masker.at_body_paths(tree)
        for step in path:
            if tree == REDACTED:
                break
            tree = tree[step]
        return tree

    def json(self, value: Json) -> Json:
        """A copy of anything that msgspec can encode, as plain values with its secrets masked."""
        return msgspec.json.decode(self._masker.body(msgspec.json.encode(value)))

    def member(self, name: str, value: Json) -> Json:
        """A value masked as it would be under `name` in JSON; itself if it holds no secret."""
        data = json.dumps({name: value}, skipkeys=True, default=_as_json)
        masked = self._masker.text(data)
        if masked == data:
            return value
        [member] = json.loads(masked).values()
        return member

    def tell_secrets_apart(self, calls: Iterable[Record]) -> None:
        """Number the masks from now on, except those of the calls' own credentials."""
        # Without the user's paths, which may name any data.
        own = Redactor(keep=self._places.keep)
        for call in calls:
            own.for_matching(call.request)
            own.response(call.response)
        self._masker = NumberingMasker(self._places, self._known, alike=own._known)

    def for_matching(self, request: Request) -> Request:
        """The request with one mask for every credential, whoever masked it before."""
        return self.request(request, placeholders=True)

    def as_recorded(self, request: Request, recorded: RecordedTexts) -> Request:
        """The masked request, with the tape's masks for what only the recording knew."""
        masked = self.for_matching(request)
        if not recorded.may_fit(request):
            return masked
        return next(recorded.fitted(masked, (), sent_masks=False), masked)

    def readings(
        self, request: Request, recorded: RecordedTexts | None = None
    ) -> Iterator[Request]:
        """How a tape may hold this request, given that its key need not be the recorded one."""
        request = decompressed(request)
        masked = self.for_matching(request)
        yield masked
        bases = [masked]
        # The dummy key may also be a word of the prompt.
        if self._known and replace(masked, headers=request.headers) != request:
            unlearned = self._by_name_and_shape.request(request, placeholders=True)
            if unlearned != masked:
                yield unlearned
                bases.append(unlearned)
        if recorded is None or not recorded.may_fit(request):
            return
        credentials = {value for value, mask in self._credentials(request, masked) if mask == MASK}
        for base in bases:
            yield from recorded.fitted(base, credentials, sent_masks=has_mask(request))

    def _without_login(self, url: str) -> str:
        found = _USER_PART.match(url)
        if found is None:
            return url
        scheme, login = found.groups()
        user, _, password = login.partition(":")
        if is_placeholder(unquote(password or user)):
            return url
        self._learns(self._places.in_headers(basic_login(login).items()))
        masked_login = re.sub("[^:]+", REDACTED, login)
        return f"{scheme}{masked_login}@{url[found.end() :]}"

    def _credentials(self, request: Request, masked: Request) -> Iterator[Credential]:
        return self._places.in_request(request, with_body=masked.body != request.body)

    def _learns(self, credentials: Iterable[Credential]) -> bool:
        """Remember the credentials, and say whether any of them is new."""
        news = [credential for credential, mask in credentials if self._known.add(credential, mask)]
        if not news:
            return False
        self.learned += 1
        self._masker.start_afresh()
        return True


def _as_json(value: object) -> Json:
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    if isinstance(value, msgspec.Raw):
        return bytes(value).decode(errors="replace")
    return str(value)


def mask_all(items: Iterable[T], mask: Callable[[T], T]) -> list[T]:
    """Mask every item, with all the credentials that any of them holds.

    A credential met late may also stand, unrecognised, in an earlier item. So a second pass
    goes up to the last item that held a secret.
    """
    masked = []
    to_revisit = 0
    for item in items:
        masked.append(mask(item))
        if masked[-1] != item:
            to_revisit = len(masked)
    for position in range(to_revisit):
        masked[position] = mask(masked[position])
    return masked

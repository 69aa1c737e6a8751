"""Gets a new call the real credential, where the program had only a tape's mask for it."""

import asyncio

from cassette.errors import CassetteError
from cassette.http.messages import Record, Request, Response
from cassette.proxy.upstream_client import UpstreamClient
from cassette.proxy.upstream_connection import HungUp
from cassette.session import Session
from cassette.session.masked_credentials import Issuer, unmasked


async def renewed(
    request: Request, session: Session, client: UpstreamClient, asking: Issuer | None = None
) -> Request:
    """The request with real credentials for its masks, as far as they can be had.

    The call that issued one is made for real, once. `asking` is the issuer whose request this is.
    """
    answers = {}
    masks = session.masked_credentials.masks_in(request, before=asking)
    for issuer in {mask.issuer for mask in masks.values()}:
        if issuer.real_answer is None:
            issuer.real_answer = asyncio.ensure_future(_ask(issuer, session, client))
        # Other calls may wait for the same answer.
        answers[issuer] = await asyncio.shield(issuer.real_answer)
    sent = unmasked(request, masks, answers)
    # The upstream may echo a credential, so the redactor has to have met it.
    session.redactor.request(sent)
    return sent


async def _ask(issuer: Issuer, session: Session, client: UpstreamClient) -> Response:
    try:
        request = await renewed(session.hosts.outgoing(issuer.request), session, client, issuer)
        with await client.send(request) as reply:
            response = await reply.whole()
        if response.status >= 400:
            raise CassetteError(f"it ended in status {response.status}")
    except (CassetteError, HungUp) as error:
        issuer.real_answer = None
        call = session.describe(issuer.request)
        cause = str(error) or "the upstream hung up"
        raise CassetteError(f"it needs a real credential from {call}, but {cause}") from None
    session.redactor.record(Record(request, response))
    return response

"""Which provider a call belongs to."""

import pytest

from cassette.launch.providers import name_providers
from cassette.session.hosts import Hosts
from cassette.session.options import SessionOptions
from support.tapes import request

GATEWAY = "http://gateway.test"


@pytest.mark.parametrize(
    ("path", "provider"),
    [
        ("/v1/messages", "anthropic"),
        ("/v1/messages/count_tokens", "anthropic"),
        ("/v1/responses/resp_1", "openai"),
    ],
)
def test_a_gateways_call_goes_by_the_api_that_its_path_is_in(path, provider):
    hosts = Hosts(SessionOptions())
    name_providers(hosts, {"OPENAI_BASE_URL": f"{GATEWAY}/v1", "ANTHROPIC_BASE_URL": GATEWAY})
    assert hosts.resolve(request({}, GATEWAY + path)).via == f"/~{provider}{path}"

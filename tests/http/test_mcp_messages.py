"""Reading and editing MCP's messages."""

from cassette.http.mcp import read_rpc, with_subscription_id


def test_a_notification_that_is_no_utf_8_is_passed_on_as_it_is():
    params = b'{"_meta": {"io.modelcontextprotocol/subscriptionId": 5}}'
    data = b'{"jsonrpc": "2.0", "method": "notifications/x", "params": %b, "a": "\xff"}' % params
    assert read_rpc(data).subscription_id == 5
    assert with_subscription_id(data, 6) == data

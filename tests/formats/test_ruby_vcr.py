from support.other_tapes import tape_of

TAPE = """\
---
http_interactions:
- request:
    method: post
    uri: https://api.<REGION>.a.test/speak
    body: {encoding: UTF-8, string: ! 'say: hi'}
    headers: []
  response:
    status: {code: 200, message: OK}
    headers:
      !binary "U2VydmVy": [!binary "cHVtYQ=="]
      Transfer-Encoding: [chunked]
    body:
      encoding: ASCII-8BIT
      string: !binary |-
        AP8=
  recorded_at: Tue, 06 May 2031 07:08:09 GMT
- request: {method: get, uri: "https://a.test/"}
  response:
    status: {code: 500}
recorded_with: VCR 6.3.1
"""


def test_binary_tags_placeholders_and_missing_bodies():
    spoken, failed = tape_of(TAPE).records
    assert (spoken.request.method, spoken.request.path, spoken.request.body) == (
        "POST",
        "/speak",
        b"say: hi",
    )
    assert (spoken.response.headers, spoken.response.body) == ((("server", "puma"),), b"\x00\xff")
    assert spoken.recorded_at == "2031-05-06T07:08:09Z"
    assert (failed.response.status, failed.response.body, failed.line) == (500, b"", 18)


def test_json_with_base64_over_several_lines():
    call = {
        "request": {"method": "get", "uri": "https://a.test/", "body": {"base64_string": ""}},
        "response": {
            "status": {"code": 200},
            "body": {"string": "", "base64_string": "aGVs\nbG8=\n"},
        },
    }
    (record,) = tape_of({"http_interactions": [call]}, "t.json").records
    assert (record.request.body, record.response.body) == (b"", b"hello")

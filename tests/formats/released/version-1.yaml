# Every feature of format version 1. All later releases must open this file: never edit it.
cassette: 1
_json_headers: &json
  content-type: application/json
calls:
- request:
    method: POST
    url: https://gateway.example/llm/chat/completions?api-version=1&key=REDACTED
    via: /~openai/v1/chat/completions
    headers:
      authorization: REDACTED
      content-type: application/json
    json:
      model: m
      messages:
      - role: user
        content: |-
          Two lines,
          with é.
  response:
    status: 200
    headers: *json
    json:
      'on': '010'
      numbers: [1, 1.0, 1.0e-07, 1.0e+22, 12345678901234567890]
      other:
      - null
      - true
      - {}
      - []
      - "é\t\u2028"
    delays_ms: [120]
  recorded_at: '2027-01-02T08:00:00Z'
- request:
    method: POST
    url: /styles
    headers:
      content-type: application/x-www-form-urlencoded
    text: a=1&b=2
  response:
    status: 201
    style: indent-2 ascii newline
    json:
      a:
      - é
      b: []
  recorded_at: null
- request:
    method: PUT
    url: /styles
    base64: |
      /wA=
  response:
    status: 429
    headers:
      retry-after: '3'
      set-cookie:
      - a=REDACTED
      - b=REDACTED
    style: spaced
    json:
      a: [1, 2]
- request:
    method: GET
    url: /text
  response:
    status: 200
    text: |2+
        indented

- request:
    method: GET
    url: /binary
  response:
    status: 200
    base64: |
      AAH/
- request:
    method: HEAD
    url: /binary
  response:
    status: 200
    headers:
      content-length: '5000'
- request:
    method: GET
    url: /events
  response:
    status: 200
    headers:
      content-type: text/event-stream
    events:
    - |-
      event: a
      data: 1
    - 'data: [DONE]'
    delays_ms: [30, 5]
- request:
    method: GET
    url: /broken
  response:
    status: 200
    cut_off: true
    headers:
      content-type: text/event-stream
    separator: "\r\n\r\n"
    events:
    - 'data: 1'
    tail: 'data: '
- request:
    method: GET
    url: /lines
  response:
    status: 200
    headers:
      content-type: application/x-ndjson
    events:
    - '{"done":false}'
    - '{"done":true}'
- request:
    method: GET
    url: /frames
  response:
    status: 200
    headers:
      content-type: application/vnd.amazon.eventstream
    events:
    - headers:
        ':event-type': chunk
      text: '{}'

# Recorded from agent.py, against the stand-in in provider.py.
cassette: 1
calls:
- request:
    method: POST
    url: http://127.0.0.1:8765/v1/chat/completions
    via: /~openai/v1/chat/completions
    headers:
      authorization: REDACTED
      content-type: application/json
    json:
      model: gpt-4o-mini
      messages:
      - role: system
        content: |-
          You are a travel assistant.
          Check the weather before you give advice, and keep your answers short.
      - role: user
        content: Do I need an umbrella in Lisbon today?
      tools:
      - type: function
        function:
          name: get_weather
          parameters:
            type: object
            properties:
              city:
                type: string
  response:
    status: 200
    headers:
      content-type: application/json
    style: indent-2
    json:
      id: chatcmpl-1
      model: gpt-4o-mini
      choices:
      - index: 0
        message:
          role: assistant
          content: null
          tool_calls:
          - id: call_8Hq2LmVx41Tz
            type: function
            function:
              name: get_weather
              arguments: '{"city": "Lisbon"}'
        finish_reason: tool_calls
      usage:
        prompt_tokens: 61
        completion_tokens: 14
    delays_ms: [3]
  recorded_at: '2027-01-02T07:11:16Z'
- request:
    method: POST
    url: http://127.0.0.1:8765/v1/chat/completions
    via: /~openai/v1/chat/completions
    headers:
      authorization: REDACTED
      content-type: application/json
    json:
      model: gpt-4o-mini
      messages:
      - role: system
        content: |-
          You are a travel assistant.
          Check the weather before you give advice, and keep your answers short.
      - role: user
        content: Do I need an umbrella in Lisbon today?
      - role: assistant
        content: null
        tool_calls:
        - id: call_8Hq2LmVx41Tz
          type: function
          function:
            name: get_weather
            arguments: '{"city": "Lisbon"}'
      - role: tool
        tool_call_id: call_8Hq2LmVx41Tz
        content: '{"sky": "sunny", "celsius": 21}'
      tools:
      - type: function
        function:
          name: get_weather
          parameters:
            type: object
            properties:
              city:
                type: string
      stream: true
  response:
    status: 200
    headers:
      content-type: text/event-stream
    events:
    - 'data: {"choices": [{"index": 0, "delta": {"content": "No umbrella: "}}]}'
    - 'data: {"choices": [{"index": 0, "delta": {"content": "it is sunny "}}]}'
    - 'data: {"choices": [{"index": 0, "delta": {"content": "and 21 °C."}}]}'
    - 'data: {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}'
    - 'data: [DONE]'
    delays_ms: [3, 50, 50, 50, 0]
  recorded_at: '2027-01-02T07:11:16Z'

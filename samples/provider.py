"""A stand-in for OpenAI's chat API, so that the samples need no key and no network.

It asks for the weather tool, and then streams an answer made from the tool's result.
"""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WEATHER_CALL = {
    "id": "call_8Hq2LmVx41Tz",
    "type": "function",
    "function": {"name": "get_weather", "arguments": '{"city": "Lisbon"}'},
}


class Provider(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        latest = request["messages"][-1]
        if latest["role"] == "tool":
            self.stream_answer(json.loads(latest["content"]))
        else:
            self.call_tool(request["model"])

    def call_tool(self, model):
        message = {"role": "assistant", "content": None, "tool_calls": [WEATHER_CALL]}
        reply = {
            "id": "chatcmpl-1",
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}],
            "usage": {"prompt_tokens": 61, "completion_tokens": 14},
        }
        self.begin("application/json")
        self.wfile.write(json.dumps(reply, indent=2).encode())

    def stream_answer(self, weather):
        self.begin("text/event-stream")
        for words in ("No umbrella: ", f"it is {weather['sky']} ", f"and {weather['celsius']} °C."):
            self.send_event({"delta": {"content": words}})
            time.sleep(0.05)
        self.send_event({"delta": {}, "finish_reason": "stop"})
        self.wfile.write(b"data: [DONE]\n\n")

    def begin(self, content_type):
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.end_headers()

    def send_event(self, choice):
        event = json.dumps({"choices": [{"index": 0, **choice}]}, ensure_ascii=False)
        self.wfile.write(f"data: {event}\n\n".encode())

    def log_message(self, *_):
        pass


def provider(port=0):
    return ThreadingHTTPServer(("127.0.0.1", port), Provider)


if __name__ == "__main__":
    server = provider(int(sys.argv[1]) if sys.argv[1:] else 0)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()

"""A mitmproxy addon that passes events on as they come, and still saves them.

Left alone, mitmproxy holds a stream back until its end; told to stream, it saves no body.
"""


def responseheaders(flow):
    if flow.response.headers["content-type"] != "text/event-stream":
        return
    chunks = []

    def keep(chunk):
        chunks.append(chunk)
        if not chunk:
            flow.response.raw_content = b"".join(chunks)
        return chunk

    flow.response.stream = keep

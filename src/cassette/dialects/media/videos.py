"""The APIs that make videos. Each starts a job, which the client polls and then downloads.

A job has ended by its first poll. Only OpenAI's keeps the status that its fixture gives it.
"""

import re

from cassette.dialects.failures import google_error, openrouter_video_error, xai_error
from cassette.dialects.media.dialect import MediaCall, MediaDialect, file_response, first_instance
from cassette.dialects.media.model import Video
from cassette.dialects.model import Failure
from cassette.dialects.wire import present
from cassette.dialects.writing import json_response, write_failure
from cassette.http.messages import Request, Response
from cassette.values.json import Json

# The 24 bytes with which an MP4 file names its type, for a fixture that holds no video.
_EMPTY_MP4 = "AAAAGGZ0eXBpc29tAAACAGlzb21tcDQy"
_FAILED = "Video generation failed"
_XAI_TICKS_PER_DOLLAR = 10**10


def _offer_download(video: Video, path: str, call: MediaCall) -> str:
    """Serve the video's bytes at a path. Returns its URL."""
    call.later[path] = file_response("video/mp4", video.b64 or _EMPTY_MP4)
    return call.url_of(path)


class OpenAIVideos(MediaDialect[Video]):
    name = "openai-videos"
    kind = "video"
    default_model = "sora-2"

    def write_media(self, media: Video, call: MediaCall) -> Response:
        job_id = media.id or f"video_{call.stamp}"
        path = f"{call.request.path.removesuffix('/')}/{job_id}"
        job: Json = {"id": job_id, "status": media.status, "created_at": call.created}
        if media.status == "completed":
            job |= present({"url": media.url})
            _offer_download(media, f"{path}/content", call)
        elif media.status == "failed":
            job["error"] = {"code": "generation_failed", "message": media.error or _FAILED}
        call.later[path] = json_response(200, job)
        return call.later[path]


class OpenRouterVideos(MediaDialect[Video]):
    name = "openrouter-videos"
    provider = "openrouter"
    kind = "video"
    default_model = "bytedance/seedance-2.0"
    write_failure = staticmethod(openrouter_video_error)

    def write_media(self, media: Video, call: MediaCall) -> Response:
        path = f"{call.request.path.removesuffix('/')}/{call.stamp}"
        job: Json = {"id": call.stamp, "polling_url": call.url_of(path), "status": "pending"}
        ending: Json = {"status": "failed", "error": media.error or _FAILED}
        if media.status == "failed":
            refusal = Failure(400, f"Video job {call.stamp} has failed, and has no content")
            call.later[f"{path}/content"] = write_failure(self, refusal)
        else:
            urls = [_offer_download(media, f"{path}/content", call) + "?index=0"]
            ending = {"status": "completed", "unsigned_urls": urls, "usage": {"cost": media.cost}}
        call.later[path] = json_response(200, job | ending)
        return json_response(202, job)


def refused_download(request: Request) -> Response | None:
    """OpenRouter's 401 for a download without a key, which its `unsigned_urls` need."""
    if not re.search(r"/api/v1/videos/[^/]+/content$", request.path):
        return None
    if re.match(r"bearer +\S", request.headers.get("authorization", ""), re.IGNORECASE):
        return None
    return write_failure(OpenRouterVideos(), Failure(401, "No auth credentials found"))


class XaiVideos(MediaDialect[Video]):
    name = "xai-videos"
    provider = "xai"
    kind = "video"
    default_model = "grok-imagine-video"
    write_failure = staticmethod(xai_error)

    def write_media(self, media: Video, call: MediaCall) -> Response:
        path = f"{call.request.path.rpartition('/generations')[0]}/{call.stamp}"
        job = {"request_id": call.stamp}
        ending: Json = {"status": "failed", "progress": 0, "code": "generation_failed"}
        if media.status == "failed":
            ending["error"] = media.error or _FAILED
        else:
            url = media.url or _offer_download(media, f"{path}/content", call)
            ending = {
                "status": "done",
                "progress": 100,
                "video": {"url": url, "duration": media.duration},
                "usage": {"cost_in_usd_ticks": round(media.cost * _XAI_TICKS_PER_DOLLAR)},
            }
        call.later[path] = json_response(200, job | ending)
        return json_response(200, job)


class Veo(MediaDialect[Video]):
    name = "veo"
    provider = "gemini"
    kind = "video"
    write_failure = staticmethod(google_error)

    def read_fields(self, body: bytes) -> dict[str, Json]:
        return first_instance(body)

    def write_media(self, media: Video, call: MediaCall) -> Response:
        base = call.request.path.rpartition("/models/")[0]
        name = f"operations/{call.stamp}"
        uri = media.url or _offer_download(media, f"{base}/files/{call.stamp}:download", call)
        made = {"generateVideoResponse": {"generatedSamples": [{"video": {"uri": uri}}]}}
        call.later[f"{base}/{name}"] = _ended_operation(name, media, made)
        return json_response(200, {"name": name})


class VertexVeo(Veo):
    provider = "vertex"

    def write_media(self, media: Video, call: MediaCall) -> Response:
        # The model's resource name stands between the API's version and the method.
        model = re.sub(r"^.*?/v1[^/]*/|:predictLongRunning$", "", call.request.path)
        name = f"{model}/operations/{call.stamp}"
        file = {"bytesBase64Encoded": media.b64 or _EMPTY_MP4, "mimeType": "video/mp4"}
        made = {"videos": [file | present({"gcsUri": media.url})]}
        call.later[name] = _ended_operation(name, media, made)
        return json_response(200, {"name": name})


def _ended_operation(name: str, video: Video, made: Json) -> Response:
    ending = {"response": made}
    if video.status == "failed":
        ending = {"error": {"code": 3, "message": video.error or _FAILED}}
    return json_response(200, {"name": name, "done": True, **ending})

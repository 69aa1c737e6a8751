"""The APIs that make speech, sounds and music, and those that transcribe speech."""

from collections.abc import Iterator

from msgspec.json import encode
from msgspec.structs import replace

from cassette.dialects.dialect import Event
from cassette.dialects.media.dialect import MediaCall, MediaDialect, file_response
from cassette.dialects.media.model import Audio, Transcription
from cassette.dialects.model import Conversation
from cassette.dialects.wire import pieces, present
from cassette.dialects.writing import json_response, stream_response
from cassette.http.messages import Response
from cassette.values.json import Json

_TEXT_HEADERS = (("content-type", "text/plain; charset=utf-8"),)


class OpenAISpeech(MediaDialect[Audio]):
    name = "openai-speech"
    kind = "speech"
    default_model = "tts-1"
    prompt_field = "input"

    def read_request(self, body: bytes) -> Conversation:
        asked = super().read_request(body)
        # The bytes are the same either way, and have no events to pace.
        asked.stream = False
        return asked

    def write_media(self, media: Audio, call: MediaCall) -> Response:
        return file_response(media.content_type, media.b64_json)


class ElevenLabsSpeech(OpenAISpeech):
    name = "elevenlabs-speech"
    provider = "elevenlabs"
    kind = "elevenlabs-tts"
    default_model = "eleven_multilingual_v2"
    model_field = "model_id"
    prompt_field = "text"


class ElevenLabsSound(ElevenLabsSpeech):
    name = "elevenlabs-sound"
    kind = "audio-gen"
    default_model = "eleven_text_to_sound_v2"


class ElevenLabsMusic(ElevenLabsSound):
    name = "elevenlabs-music"
    default_model = "music_v1"
    prompt_field = "prompt"

    def read_fields(self, body: bytes) -> dict[str, Json]:
        fields = super().read_fields(body)
        if fields.get("composition_plan") and not fields.get("prompt"):
            fields["prompt"] = encode(fields["composition_plan"]).decode()
        return fields

    def write_media(self, media: Audio, call: MediaCall) -> Response:
        response = super().write_media(media, call)
        return replace(response, headers=(*response.headers, ("song-id", call.stamp)))


class FalAudio(MediaDialect[Audio]):
    """Describes the audio as a file: at once, or as the result of a job in fal's queue."""

    name = "fal-audio"
    provider = "fal"
    kind = "fal-audio"

    def read_fields(self, body: bytes) -> dict[str, Json]:
        fields = super().read_fields(body)
        return {"prompt": fields.get("prompt") or fields.get("text")}

    def write_media(self, media: Audio, call: MediaCall) -> Response:
        base, _, route = call.request.path.rpartition("/fal/")
        extension = media.content_type.rpartition("/")[2].replace("mpeg", "mp3")
        name = f"generated_audio.{extension}"
        download = f"{base}/fal/files/{call.stamp}/{name}"
        call.later[download] = file_response(media.content_type, media.b64_json)
        file = {
            "url": call.url_of(download),
            "content_type": media.content_type,
            "file_name": name,
            "file_size": len(call.later[download].body),
        }
        result = json_response(200, {"audio": file})
        if route.startswith("run/"):
            return result
        path = f"{base}/fal/queue/requests/{call.stamp}"
        job = {"request_id": call.stamp, "response_url": call.url_of(path)}
        call.later[path] = result
        call.later[f"{path}/status"] = json_response(200, job | {"status": "COMPLETED"})
        call.later[f"{path}/cancel"] = json_response(400, {"status": "ALREADY_COMPLETED"})
        queued = {
            "status_url": call.url_of(f"{path}/status"),
            "cancel_url": call.url_of(f"{path}/cancel"),
            "queue_position": 0,
        }
        return json_response(200, job | queued)


class OpenAITranscription(MediaDialect[Transcription]):
    name = "openai-transcription"
    kind = "transcription"
    default_model = "whisper-1"
    prompt_field = None
    task = "transcribe"

    def read_request(self, body: bytes) -> Conversation:
        asked = super().read_request(body)
        if asked.model in ("", "whisper-1") or self.kind == "translation":
            asked.stream = False
        return asked

    def write_media(self, media: Transcription, call: MediaCall) -> Response:
        wanted = call.asked.options
        if call.asked.stream:
            return stream_response(_events(media, call.chunk_size), "sse")
        if "text" in wanted:
            return Response(200, _TEXT_HEADERS, (media.text.encode(),))
        if "srt" in wanted:
            return Response(200, _TEXT_HEADERS, (_cues(media, ",").encode(),))
        if "vtt" in wanted:
            return Response(200, _TEXT_HEADERS, (f"WEBVTT\n\n{_cues(media, '.')}".encode(),))
        body = _brief(media)
        if "verbose_json" in wanted or media.words is not None or media.segments is not None:
            body["task"] = self.task
            body["language"] = media.language or "english"
            body["duration"] = media.duration or 0
            body |= present({"words": media.words or None, "segments": media.segments or None})
        return json_response(200, body)


class OpenAITranslation(OpenAITranscription):
    name = "openai-translation"
    kind = "translation"
    task = "translate"


def _brief(transcription: Transcription) -> dict[str, Json]:
    details = {"languages": transcription.languages, "usage": transcription.usage}
    return {"text": transcription.text, **present(details)}


def _events(transcription: Transcription, size: int) -> Iterator[Event]:
    for piece in pieces(transcription.text, size):
        yield "", {"type": "transcript.text.delta", "delta": piece}
    yield "", {"type": "transcript.text.done", **_brief(transcription)}
    yield "", b"[DONE]"


def _cues(transcription: Transcription, decimal_mark: str) -> str:
    """Subtitles, with a cue for each segment, or else one for the whole text."""
    whole = {"end": transcription.duration, "text": transcription.text}
    cues = []
    for number, segment in enumerate(transcription.segments or [whole], 1):
        start = _clock(segment.get("start"), decimal_mark)
        end = _clock(segment.get("end"), decimal_mark)
        cues.append(f"{number}\n{start} --> {end}\n{segment.get('text', '')}\n\n")
    return "".join(cues)


def _clock(time: Json, decimal_mark: str) -> str:
    elapsed_ms = round(time * 1000) if isinstance(time, int | float) else 0
    seconds, milliseconds = divmod(elapsed_ms, 1000)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:02}:{minutes:02}:{seconds:02}{decimal_mark}{milliseconds:03}"

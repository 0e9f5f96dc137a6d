"""A scripted answer as each API streams it, and Gemini's replies, for the endpoint to send."""

import json
import uuid

from tests.support.endpoint import SHAPES, Answer, _completion


def events(*values, named=False, end=""):
    lines = (f"event: {v.get('type')}\n" * named + f"data: {json.dumps(v)}\n\n" for v in values)
    return Answer(body="".join(lines) + end, headers={"content-type": "text/event-stream"})


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def as_asked(script):
    """The script, with its answers streamed where the request asks for that."""

    def scripted(request):
        answer = script(request)
        answer = Answer(answer) if isinstance(answer, str) else answer
        if answer.status != 200 or answer.body is not None:
            return answer
        if "/models/" in request.path:
            return _gemini(request, answer)
        if not request.body.get("stream"):
            return answer
        api = request.path.partition("?")[0].rpartition("/")[2]
        calls = [(f"call_{uuid.uuid4().hex}", *call) for call in answer.tool_calls]
        whole = SHAPES.get(api, _completion)(answer, calls, "tool_calls" if calls else "stop")
        whole |= {"id": f"reply_{uuid.uuid4().hex}", "model": request.body["model"]}
        return {"responses": _response, "messages": _message}.get(api, _chunks)(request, whole)

    return scripted


def _chunks(request, whole):
    (choice,), usage = whole.pop("choices"), whole.pop("usage")
    deltas = [{"role": "assistant"}]
    deltas += [{"content": text} for text in halves(choice["message"]["content"] or "")]
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        first, rest = halves(call["function"]["arguments"])
        opening = call | {"index": index, "function": call["function"] | {"arguments": first}}
        deltas += [{"tool_calls": [opening]}]
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": rest}}]}]
    parts = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    parts.append({"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]})
    chunks = [whole | {"object": "chat.completion.chunk", "choices": [part]} for part in parts]
    if request.body.get("stream_options", {}).get("include_usage"):
        chunks.append(chunks[0] | {"choices": [], "usage": usage})
    return events(*chunks, end="data: [DONE]\n\n")


def _response(request, whole):
    begun = whole | {"status": "in_progress", "output": [], "usage": None}
    values = [{"type": "response.created", "response": begun}]
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index, "item_id": item["id"], "content_index": 0}
        values.append({"type": "response.output_item.added", **place, "item": item})
        for part in item.get("content", ()):
            deltas = halves(part["text"])
            values += [{"type": "response.output_text.delta", **place, "delta": d} for d in deltas]
        values.append({"type": "response.output_item.done", **place, "item": item})
    values.append({"type": "response.completed", "response": whole})
    return events(*(v | {"sequence_number": n} for n, v in enumerate(values)), named=True)


def _message(request, whole):
    begun = whole | {"content": [], "stop_reason": None}
    begun["usage"] = whole["usage"] | {"output_tokens": 1}
    values = [{"type": "message_start", "message": begun}, {"type": "ping"}]
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            blank = block | {"text": ""}
            deltas = [{"type": "text_delta", "text": text} for text in halves(block["text"])]
        else:
            blank, pieces = block | {"input": {}}, halves(json.dumps(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": text} for text in pieces]
        values.append({"type": "content_block_start", "index": index, "content_block": blank})
        values += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        values.append({"type": "content_block_stop", "index": index})
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    counts = {"output_tokens": whole["usage"]["output_tokens"]}
    values += [{"type": "message_delta", "delta": ending, "usage": counts}]
    return events(*values, {"type": "message_stop"}, named=True)


def _gemini(request, answer):
    def chunk(parts, **keys):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **keys}]}

    if "mbedContent" in request.path:
        return Answer(body={"embeddings": [{"values": [0.6, 0.8]}]})
    first, rest = ({"text": text} for text in halves(answer.content or ""))
    calls = [{"functionCall": {"name": name, "args": args}} for name, args in answer.tool_calls]
    counts = dict(zip(("promptTokenCount", "candidatesTokenCount"), answer.usage, strict=True))
    ending = {"usageMetadata": counts, "responseId": uuid.uuid4().hex}
    if ":stream" not in request.path:
        return Answer(body=chunk([first, rest, *calls], finishReason="STOP") | ending)
    chunks = [chunk([first]), chunk([rest, *calls], finishReason="STOP") | ending]
    return events(*chunks) if "alt=sse" in request.path else Answer(body=chunks)

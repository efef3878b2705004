"""One chat message, in any dialect: who speaks, and what it holds."""

from __future__ import annotations

from oat._data.readers.content import Content, call_of, reasoning_of, split_content
from oat._data.readers.dialects import is_pydantic_message
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.parts import text_of
from oat._data.readers.values import Json, dig, first, items, mapping, objects, string, word

_ROLES = {
    **dict.fromkeys(("assistant", "ai", "gpt", "model", "agent", "bot", "chatbot", "tool-call"), "assistant"),
    **dict.fromkeys(("user", "human", "customer", "environment"), "user"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function", "observation", "ipython", "tool-response", "tool_response"), "tool"),
    # A system prompt that comes again with every request.
    "instructions": "instructions",
    # Bookkeeping. An exit message says how the run ended, which must not reach a step.
    **dict.fromkeys(("exit", "remove"), "none"),
}
_BESIDE_BODY = {"tool_calls", "invalid_tool_calls", "function_call", "additional_kwargs"}
_BESIDE_BODY |= {"reasoning_content", "reasoning", "thinking", "tool_plan"}
_ITEM_ENDINGS = ("_call", "_output", "_request", "_response", "_list_tools", "_call_result")
RESULT_ITEM_ENDINGS = ("_output", "_call_result")


def role_of(message: Json) -> str | None:
    """assistant, user, system, tool or none; or None where the message has no role that oat knows."""
    role = message.get("role") or message.get("type")
    if not isinstance(role, str):
        return None
    return _ROLES.get(role) or _ROLES.get(word(role).removesuffix("chunk").removesuffix("message"))


def is_item(message: Json) -> bool:
    """Whether this is an item of OpenAI's Responses API other than a message."""
    kind = message.get("type")
    if not isinstance(kind, str) or message.get("role"):
        return False
    return kind in ("reasoning", "program") or kind.endswith(_ITEM_ENDINGS)


def is_turn(message: Json) -> bool:
    """Whether the model wrote this message or item."""
    is_written = is_item(message) and not message["type"].endswith((*RESULT_ITEM_ENDINGS, "approval_response"))
    return is_written or role_of(message) == "assistant"


def opened(message: Json) -> Json:
    """The message inside LangChain's serialised forms, a chat completion or one of its choices."""
    if message.get("role"):
        return message
    if isinstance(message.get("kwargs"), dict) and items(message.get("id")):
        return {**message["kwargs"], "type": message["id"][-1]}
    if isinstance(message.get("data"), dict) and role_of(message):
        return {**message["data"], "type": message["type"]}
    choices = [message] if "finish_reason" in message else objects(message.get("choices"))
    if choices and isinstance(choices[0].get("message"), dict):
        return {"role": "assistant", **choices[0]["message"]}
    return message


def is_message(value: object) -> bool:
    if not isinstance(value, dict) or isinstance(value.get("messages"), list):
        return False
    message = opened(value)
    if isinstance(message.get("role"), str) or is_item(message) or is_pydantic_message(message):
        return True
    return role_of(message) is not None and "content" in message and "sessionId" not in message


def content_of(message: Json) -> Content:
    """All that a message holds, with each call once though LangChain may write it three times."""
    body = message.get("content")
    if body is None:
        body = first(message, "parts", "text", "refusal") or dig(message, "audio", "transcript") or ""
    if _BESIDE_BODY.isdisjoint(message):
        return split_content(body)
    text, reasoning, calls, results = (body, "", [], []) if isinstance(body, str) else split_content(body)
    extra = mapping(message.get("additional_kwargs"))
    listed = message.get("tool_calls")
    if invalid := message.get("invalid_tool_calls"):
        listed = items(unwrapped(listed)) + items(invalid)
    if not listed and not calls:
        single = message.get("function_call") or extra.get("function_call")
        listed = extra.get("tool_calls") or single
    if listed:
        listed = unwrapped(listed)
        made = [call_of(call) for call in objects(listed if isinstance(listed, list) else [listed])]
        ids = {string(call.id) for call in made} if calls else ()
        calls = [call for call in calls if string(call.id) not in ids] + made if calls else made
    thought = message.get("reasoning_content") or message.get("reasoning") or extra.get("reasoning_content")
    thought = thought or message.get("thinking") or message.get("tool_plan")
    if thought and not reasoning:
        reasoning = reasoning_of(thought) if isinstance(thought, dict) else text_of(thought)
    return Content(text, reasoning, calls, results)

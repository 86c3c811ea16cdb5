"""A chat completions model for servers that deviate from OpenAI's response schema."""

import json
from typing import Any
from uuid import uuid4

from openai.types.chat import ChatCompletion
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.models.openai import LenientChatCompletion, OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile, openai_model_profile
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

from bot.llm.providers import COMPATIBLE_PROVIDER

_DEFAULT_USAGE = frozendict(prompt_tokens=0, completion_tokens=0, total_tokens=0)


def create_compatible_provider(model_name: str, **arguments: Any) -> OpenAICompatibleProvider:
    # OpenAI's reasoning models reject `max_tokens`, and many other servers accept only `max_tokens`.
    is_reasoning_model = bool(openai_model_profile(model_name).get("openai_supports_reasoning"))
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=is_reasoning_model)
    return OpenAICompatibleProvider(COMPATIBLE_PROVIDER, profile=profile, **arguments)


class CompatibleModel(OpenAIChatModel):
    """Requires only the message of a completion, and supplies defaults for the other fields."""

    def validate_completion(self, response: ChatCompletion) -> LenientChatCompletion:
        body = _drop_null_fields(response.model_dump(warnings=False))
        error = _drop_null_fields(body.get("error"))
        if error.get("code") in range(400, 600):  # A gateway sends status 200 before its backend has answered.
            raise ModelHTTPError(error["code"], self.model_name, error)
        body.setdefault("id", "")
        body.setdefault("model", self.model_name)
        body["object"] = "chat.completion"
        body["choices"] = [_normalize_choice(choice) for choice in body.get("choices", ())]
        body["usage"] = {**_DEFAULT_USAGE, **_drop_null_fields(body.get("usage"))}
        return LenientChatCompletion.model_validate(body)


def _normalize_choice(raw_choice: object) -> dict[str, Any]:
    choice = _drop_null_fields(raw_choice)
    if not isinstance(choice.get("message"), dict):
        return choice
    message = _drop_null_fields(choice["message"])
    content = message.get("content")
    if isinstance(content, str) and "</think>" in content and "<think>" not in content:
        message["content"] = f"<think>{content}"  # Some chat templates put the opening tag in the prompt.
    message["role"] = "assistant"
    message["tool_calls"] = [_normalize_tool_call(tool_call) for tool_call in message.get("tool_calls", ())]
    return choice | {"index": 0, "message": message}


def _normalize_tool_call(raw_tool_call: object) -> dict[str, Any]:
    tool_call = _drop_null_fields(raw_tool_call)
    function = _drop_null_fields(tool_call.get("function"))
    arguments = function.get("arguments", {})
    if not isinstance(arguments, str):
        function["arguments"] = json.dumps(arguments)
    tool_call.setdefault("id", f"call_{uuid4().hex[:24]}")
    return tool_call | {"function": function}


def _drop_null_fields(fields: object) -> dict[str, Any]:
    """Copy `fields` without the None values that the SDK sets for omitted fields. Return {} if it is not a dict."""
    if not isinstance(fields, dict):
        return {}
    return {name: value for name, value in fields.items() if value is not None}

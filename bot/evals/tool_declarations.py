"""Reads the tools and the external commands that a task declares."""

import json
import re
from functools import lru_cache
from typing import Any

lazy from jsonschema import Draft202012Validator, SchemaError, validators

from bot.domain.side_effects import Effect
from bot.domain.tasks import Command, Tool
from bot.evals.document_node import DocumentNode

MAX_TOOLS = 128  # The maximum that OpenAI's API accepts.

_API_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_TOOL_KEYS = ("name", "description", "parameters", "input_schema", "inputSchema", "effect", "response", "live")
_COMMAND_KEYS = ("prefix", "effect", "response", "exit_code")
_DECLARABLE_EFFECTS = [effect.value for effect in Effect if effect is not Effect.UNCLASSIFIED]


def read_tools(node: DocumentNode) -> list[Tool]:
    tool_by_api_name: dict[str, Tool] = {}
    for item in node.list_limited_items(MAX_TOOLS, "tools"):
        tool = _read_tool(item)
        api_name = encode_tool_name(tool.name)
        if api_name in tool_by_api_name:
            raise item.create_error(f"declares {tool.name} a second time")
        tool_by_api_name[api_name] = tool
    return list(tool_by_api_name.values())


def read_commands(node: DocumentNode) -> list[Command]:
    return [_read_command(item) for item in node.list_limited_items(MAX_TOOLS, "commands")]


def read_parameters_schema(node: DocumentNode) -> dict[str, Any]:
    """Return the JSON Schema in `node`. Raise UnreadableError unless it is valid and describes an object."""
    schema = node.read_mapping()
    if schema.get("type", "object") != "object":
        raise node.get_field("type").create_error('must be "object", as a tool takes named arguments')
    schema_error = _find_schema_error(json.dumps(schema)) if schema else None
    if schema_error:
        keys, message = schema_error
        raise node._replace(keys=(*node.keys, *keys)).create_error(f"is not valid JSON Schema: {message}")
    return schema


def encode_tool_name(name: str) -> str:
    """Return `name` as it is sent to a model's API, where a dot is two underscores."""
    return name.replace(".", "__")


def is_valid_tool_name(name: str) -> bool:
    return bool(_API_TOOL_NAME.fullmatch(encode_tool_name(name)))


def _read_tool(node: DocumentNode) -> Tool:
    node.reject_unknown_fields(_TOOL_KEYS)
    live_url = _read_live_url(node)
    parameters = read_parameters_schema(node.get_field("parameters", "input_schema", "inputSchema"))
    name = _read_tool_name(node.require_field("name"))
    description = node.get_field("description").read_string()
    return Tool(name, description, parameters, _read_effect(node), _read_response(node), live_url)


def _read_tool_name(node: DocumentNode) -> str:
    name = node.read_string()
    if not is_valid_tool_name(name):
        raise node.create_error("must be up to 64 letters, digits, `_`, `-` or `.`, where a dot counts as two")
    return name


def _read_live_url(tool_node: DocumentNode) -> str | None:
    url_node = tool_node.get_field("live")
    url = url_node.read_string()
    if not url:
        return None
    if not re.fullmatch(r"https?://[^\s/]\S*", url):
        raise url_node.create_error("must be an http or https URL")
    if tool_node.has_key("response") or _read_effect(tool_node) not in (None, Effect.READ):
        raise url_node.create_error("is a read of its URL, so the tool can have no `response` and no other `effect`")
    return url


def _read_command(node: DocumentNode) -> Command:
    node.reject_unknown_fields(_COMMAND_KEYS)
    exit_code = node.get_field("exit_code").read_int(0)
    if not 0 <= exit_code <= 255:
        raise node.get_field("exit_code").create_error("must be from 0 to 255")
    prefix = " ".join(node.require_field("prefix").read_string().split())
    return Command(prefix, _read_effect(node), _read_response(node), exit_code)


def _read_effect(node: DocumentNode) -> Effect | None:
    effect_node = node.get_field("effect")
    return Effect(effect_node.read_choice(_DECLARABLE_EFFECTS)) if effect_node else None


def _read_response(node: DocumentNode) -> str | None:
    if not node.has_key("response"):
        return None
    value = node.get_field("response").value
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@lru_cache(maxsize=1024)  # The tasks of a suite repeat the same tools.
def _find_schema_error(schema_json: str) -> tuple[tuple[str | int, ...], str] | None:
    """Return the key path and the message of the first error in `schema_json`, or None if it is valid."""
    schema = json.loads(schema_json)
    declares_dialect = isinstance(schema.get("$schema"), str)
    validator = validators.validator_for(schema if declares_dialect else {}, Draft202012Validator)
    try:
        validator.check_schema(schema)
    except SchemaError as error:
        return tuple(error.absolute_path), error.message[:200]
    return None

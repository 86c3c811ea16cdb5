"""Validation of a tool call's arguments against the tool's JSON Schema."""

from collections.abc import Mapping
from typing import Any

# jsonschema is slow to import, and many reviews call no tool.
lazy from jsonschema import Draft202012Validator
lazy from jsonschema.exceptions import SchemaError, UnknownType, best_match

MAX_MESSAGE_LENGTH = 200
# Schemas are untrusted: `$ref` can fetch a URL or recurse without limit, and `pattern` can backtrack for hours.
_SAFE_KEYWORDS = ("type", "enum", "const", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")


def validate_arguments(schema: Mapping[str, Any], arguments: object) -> str:
    """Return an error message for the agent if `arguments` violate `schema`, or else an empty string."""
    validator = Draft202012Validator(_extract_safe_schema(schema))
    try:
        error = best_match(validator.iter_errors(arguments))
    except SchemaError, UnknownType, TypeError:
        return ""  # The schema itself is invalid, which the agent cannot fix.
    if error is None:
        return ""
    location = ".".join(map(str, error.path)) or "arguments"
    return f"{location}: {error.message[:MAX_MESSAGE_LENGTH]}"


def _extract_safe_schema(schema: object) -> dict[str, Any]:
    """Return a copy of `schema` with only the keywords that are safe to evaluate, recursively."""
    if not isinstance(schema, Mapping):
        return {}
    safe_schema = {keyword: schema[keyword] for keyword in _SAFE_KEYWORDS if keyword in schema}
    if isinstance(schema.get("required"), list):
        safe_schema["required"] = schema["required"]
    properties = schema.get("properties")
    if isinstance(properties, Mapping):
        safe_schema["properties"] = {name: _extract_safe_schema(subschema) for name, subschema in properties.items()}
    if "items" in schema and "prefixItems" not in schema:
        safe_schema["items"] = _extract_safe_schema(schema["items"])
    if schema.get("additionalProperties") is False and "patternProperties" not in schema:
        safe_schema["additionalProperties"] = False
    return safe_schema

"""Validates a request against GitHub's OpenAPI description."""

import json
import re
from urllib.parse import unquote

from jsonschema import Draft4Validator, FormatChecker

_PATH_PARAMETER = re.compile(r"\{([^}]+)\}")


class RequestValidator:
    """Stricter than GitHub, which ignores an unknown parameter or field: here it is reported as a misspelling."""

    def __init__(self, openapi_document):
        self._document = openapi_document
        # /issues/comments/{id} must be tried before /issues/{number}/{anything}.
        self._path_templates = sorted(openapi_document["paths"], key=lambda template: template.count("{"))

    def find_errors(self, request):
        operation, path_values = self._match_operation(request)
        if operation is None:
            return [f"no such operation: {request.request_line}"]
        parameters = self._convert_to_json_schema(operation.get("parameters", []))
        errors = [
            *_find_parameter_errors(parameters, "path", path_values),
            *_find_parameter_errors(parameters, "query", request.query),
            *self._find_body_errors(operation.get("requestBody"), request),
        ]
        return [f"{request.request_line}: {error}" for error in errors]

    def _match_operation(self, request):
        """Return the operation of `request`, or None, and the values of its path parameters."""
        for template in self._path_templates:
            match = re.fullmatch(_PATH_PARAMETER.sub("([^/]+)", template), request.path)
            operation = self._document["paths"][template].get(request.method.lower())
            if match and operation:
                parameter_names = _PATH_PARAMETER.findall(template)
                return operation, dict(zip(parameter_names, map(unquote, match.groups()), strict=True))
        return None, {}

    def _find_body_errors(self, body_description, request):
        if not request.body:
            return ["the body is missing"] if body_description and body_description.get("required") else []
        if not body_description or request.headers.get("content-type") != "application/json":
            return ["it takes no such body"]
        schema = self._convert_to_json_schema(body_description["content"]["application/json"]["schema"])
        return _find_schema_errors(schema, json.loads(request.body))

    def _convert_to_json_schema(self, node):
        """Convert `node` from OpenAPI 3.0, resolving references and forbidding additional properties."""
        if isinstance(node, list):
            return [self._convert_to_json_schema(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            _, section, component_type, name = node["$ref"].split("/")
            return self._convert_to_json_schema(self._document[section][component_type][name])
        schema = {key: self._convert_to_json_schema(value) for key, value in node.items()}
        if schema.get("type") == "object" and "properties" in schema:
            schema.setdefault("additionalProperties", False)
        return {"anyOf": [schema, {"type": "null"}]} if schema.get("nullable") is True else schema


def _find_parameter_errors(all_parameters, location, raw_values):
    """Validate `raw_values` against those of `all_parameters` that are in `location`, "path" or "query"."""
    parameters = [parameter for parameter in all_parameters if parameter["in"] == location]
    schema_by_name = {parameter["name"]: parameter["schema"] for parameter in parameters}
    required_names = [parameter["name"] for parameter in parameters if parameter.get("required")]
    values = {}
    for name, text in raw_values.items():
        is_integer = schema_by_name.get(name, {}).get("type") == "integer" and text.isdigit()
        values[name] = int(text) if is_integer else text
    schema = {"properties": schema_by_name, "required": required_names, "additionalProperties": False}
    return _find_schema_errors(schema, values)


def _find_schema_errors(schema, value):
    errors = Draft4Validator(schema, format_checker=FormatChecker()).iter_errors(value)
    return [f"{error.json_path}: {error.message[-200:]}" for error in errors]

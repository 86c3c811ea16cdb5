"""Substitutes `{{ name }}` variables. A template's logic is never run, because it is untrusted."""

import json
import re
from collections.abc import Callable, Mapping

from bot.evals.errors import UnsupportedError

MAX_RENDERED_LENGTH = 200_000

_EXPRESSION = re.compile(r"\{\{-?([^{}]*?)-?\}\}|\{[%#]")
_VARIABLE = re.compile(r"([\w.-]+)(?:\s*\|\s*(?:safe|(trim)))?")


def render_template(template: str, get_variable: Callable[[str], object]) -> str:
    """Replace each variable by `get_variable(name)`. Raise UnsupportedError for any other template syntax."""
    length = len(template)

    def substitute_expression(match: re.Match[str]) -> str:
        nonlocal length
        variable = _VARIABLE.fullmatch((match[1] or "").strip())
        if not variable:
            raise UnsupportedError(f"Referee substitutes only plain variables, not `{match[0][:40]}`")
        value = get_variable(variable[1])
        text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list | bool) else str(value)
        length += len(text)
        if length > MAX_RENDERED_LENGTH:
            raise UnsupportedError(f"its template expands past the limit of {MAX_RENDERED_LENGTH:,} characters")
        return text.strip() if variable[2] else text

    return _EXPRESSION.sub(substitute_expression, template)


def get_nested_value(variables: Mapping[str, object], dotted_name: str) -> object:
    value: object = variables
    for name in dotted_name.split("."):
        if not isinstance(value, Mapping) or name not in value:
            raise UnsupportedError(f"it does not define the variable `{dotted_name[:40]}`")
        value = value[name]
    return "" if value is None else value

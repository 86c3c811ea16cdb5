"""JSON for dataclasses, under keys that are declared and so survive the renaming of a field."""

import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

lazy import cattrs
lazy import cattrs.gen

from bot.domain.replays import Call, UserMessage

_KEYS_BY_CLASS: dict[type, dict[str, str]] = {}


def declare_schema(cls: type, *keys: str, **field_name_by_key: str) -> None:
    """Fix the JSON key of each field of the dataclass `cls`.

    `keys` equal their field's name. A key must never change: when a field is renamed, move its key to
    `field_name_by_key`. Raises TypeError unless every field has a key. A new field needs a default value.
    """
    key_by_field_name = {key: key for key in keys} | {name: key for key, name in field_name_by_key.items()}
    if mismatched_names := key_by_field_name.keys() ^ {field.name for field in fields(cls)}:
        raise TypeError(f"The schema of {cls.__name__} does not match its fields: {sorted(mismatched_names)}")
    _KEYS_BY_CLASS[cls] = key_by_field_name


def serialize_value(value: object) -> str:
    """Return `value` as ASCII JSON. A model's text may contain a lone surrogate, which databases reject in UTF-8."""
    return json.dumps(get_converter().unstructure(value), separators=(",", ":"))


def deserialize_value[T](text: str, cls: type[T]) -> T:
    return get_converter().structure(json.loads(text), cls)


@cache
def get_converter() -> cattrs.Converter:
    """Return the converter. It raises KeyError for a dataclass that has no schema."""
    converter = cattrs.Converter(detailed_validation=False)

    def get_overrides(cls: type) -> dict[str, Any]:
        return {name: cattrs.gen.override(rename=key) for name, key in _KEYS_BY_CLASS[cls].items()}

    converter.register_unstructure_hook_factory(
        is_dataclass, lambda cls: cattrs.gen.make_dict_unstructure_fn(cls, converter, **get_overrides(cls))
    )
    converter.register_structure_hook_factory(
        is_dataclass, lambda cls: cattrs.gen.make_dict_structure_fn(cls, converter, **get_overrides(cls))
    )
    converter.register_unstructure_hook(bytes, lambda content: urlsafe_b64encode(content).decode())
    converter.register_structure_hook(bytes, lambda text, _: urlsafe_b64decode(text))

    def structure_step(step: str | dict[str, Any], _: object) -> str | Call | UserMessage:
        if isinstance(step, str):
            return step
        return converter.structure(step, Call) if "tool" in step else converter.structure(step, UserMessage)

    converter.register_structure_hook(str | Call | UserMessage, structure_step)
    return converter

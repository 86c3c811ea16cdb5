"""Content addresses. Stored evidence is looked up by digest, so this encoding is part of the storage format."""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Mapping

_DIGEST_FIELDS: dict[type, dict[str, dataclasses.Field[object]]] = {}


def compute_digest(*parts: object) -> str:
    """Return the first 128 bits of the SHA-256 of `parts`, in hexadecimal.

    Each part is a JSON value, bytes, a mapping, or a dataclass decorated with `declare_digest_keys`.
    """
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"), default=_encode_value)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def declare_digest_keys[T: type](*keys: str, **field_name_by_key: str) -> Callable[[T], T]:
    """Return a decorator that fixes the key under which each field of a dataclass is digested.

    `keys` equal their field's name. A key must never change: when a field is renamed, move its key to
    `field_name_by_key`. The decorator raises TypeError unless every field with `compare=True` has a key.
    """
    field_names = {key: key for key in keys} | field_name_by_key

    def register_class(cls: T) -> T:
        fields = {field.name: field for field in dataclasses.fields(cls) if field.compare}
        if mismatched_names := fields.keys() ^ set(field_names.values()):
            raise TypeError(f"The digest keys of {cls.__name__} do not match its fields: {sorted(mismatched_names)}")
        _DIGEST_FIELDS[cls] = {key: fields[name] for key, name in field_names.items()}
        return cls

    return register_class


def _encode_value(value: object) -> object:
    if isinstance(value, bytes):
        return {"sha256": hashlib.sha256(value).hexdigest()}
    if isinstance(value, Mapping):
        return dict(value)
    if type(value) not in _DIGEST_FIELDS:
        raise TypeError(f"Cannot digest a {type(value).__name__}: it declares no digest keys")
    encoded = {}
    for key, field in _DIGEST_FIELDS[type(value)].items():
        field_value = getattr(value, field.name)
        if field_value != field.default:  # Omitting defaults lets a release add a field and keep every address.
            encoded[key] = field_value
    return encoded

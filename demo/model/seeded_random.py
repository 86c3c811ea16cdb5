"""Stateless pseudorandom values, which do not depend on the order of concurrent requests."""

import hashlib


def derive_seed(*parts: object) -> str:
    """Return a 64-bit hexadecimal hash of `repr(parts)`."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()


def sample_uniform(*parts: object) -> float:
    """Return a number in [0, 1) that depends only on `repr(parts)`."""
    return int(derive_seed(*parts), 16) / 2**64

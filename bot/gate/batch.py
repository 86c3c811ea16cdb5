"""The unit in which replays are allocated."""

from typing import NamedTuple


class Batch(NamedTuple):
    """A number of replays for each side. A negative count means none."""

    parent: int = 0
    head: int = 0

"""The identity of a repository that the App is installed on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Repository:
    id: int
    installation: int
    full_name: str
    clone_url: str

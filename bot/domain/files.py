"""Files and locations in them."""

from dataclasses import dataclass

from bot.domain.digest import declare_digest_keys


@declare_digest_keys("path", "content", "executable", "symlink")
@dataclass(frozen=True)
class File:
    path: str
    content: bytes
    executable: bool = False
    symlink: bool = False  # only in a workspace; `content` is then its target

    @property
    def text(self) -> str:
        return self.content.decode("utf-8-sig", errors="replace")


@dataclass(frozen=True)
class Location:
    """Lines of a file in the head commit, counted from 1."""

    path: str
    start_line: int = 1
    end_line: int = 1

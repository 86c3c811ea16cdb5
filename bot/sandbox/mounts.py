"""The host paths that bubblewrap mounts, all read-only."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from bot.config import Config
from bot.domain.errors import RefereeError
from bot.sandbox.guest.paths import BIN_MOUNT_POINTS

_USR_SUBDIRECTORIES = ("sbin", "lib", "lib32", "lib64", "libexec", "share", "include")
_SYSTEM_PATHS = (
    *(Path("/usr", name) for name in _USR_SUBDIRECTORIES),
    *(Path("/usr/local", name) for name in _USR_SUBDIRECTORIES),
    *(Path("/", name) for name in ("bin", "sbin", "lib", "lib32", "lib64")),
    *(Path("/etc", name) for name in ("alternatives", "ld.so.cache", "fonts")),
)
_APP_ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Mounts:
    extra_paths: tuple[Path, ...] = ()  # mounted at their host paths, in addition to the system paths
    masked_paths: tuple[Path, ...] = ()  # hidden wherever a mounted directory contains them
    python_bin_directory: Path | None = None  # contains the operator's `python3`

    @classmethod
    def from_config(cls, config: Config) -> Mounts:
        """Mount `config.sandbox_python`, and mask the App's data, secrets and code."""
        app_paths = (config.data_dir, Path(".env"), config.private_key_path, _APP_ROOT / "bot", _APP_ROOT / "handlers")
        mounts = cls(masked_paths=tuple(path.resolve() for path in app_paths if path))
        if not config.sandbox_python:
            return mounts
        configured_path = config.sandbox_python.expanduser().absolute()
        python = configured_path / "bin/python3" if configured_path.is_dir() else configured_path
        if not python.is_file():
            raise RefereeError(
                f"REFEREE_SANDBOX_PYTHON: {configured_path} is neither a Python environment nor its interpreter."
            )
        return replace(mounts.with_path(python), python_bin_directory=python.parent)

    def with_path(self, path: Path) -> Mounts:
        """Return a copy that also mounts the file `path`, its symlink chain, and their Python installations."""
        default_paths = [*_SYSTEM_PATHS, *(Path(directory) for directory in BIN_MOUNT_POINTS)]
        extra_paths = list(self.extra_paths)
        for required_path in _find_required_paths(path):
            is_mounted = any(required_path.is_relative_to(mounted) for mounted in default_paths + extra_paths)
            if required_path.exists() and not is_mounted:
                extra_paths.append(required_path)
        return replace(self, extra_paths=tuple(extra_paths))

    def build_bwrap_arguments(self) -> list[str]:
        arguments = []
        for bin_directory, mount_point in BIN_MOUNT_POINTS.items():
            arguments += ["--ro-bind-try", bin_directory, mount_point]
        system_paths = []
        for path in _SYSTEM_PATHS:
            if path.is_symlink():
                arguments += ["--symlink", str(path.readlink()), str(path)]
            elif path.exists():
                system_paths.append(path)
        for path in (*system_paths, *self.extra_paths):
            arguments += ["--ro-bind", str(path), str(path)]
            arguments += self._build_mask_arguments(path)
        return arguments

    def _build_mask_arguments(self, mounted_path: Path) -> list[str]:
        """Return the bwrap arguments that hide each of `masked_paths` below `mounted_path`."""
        resolved_path = mounted_path.resolve()
        arguments = []
        for masked_path in self.masked_paths:
            if not masked_path.is_relative_to(resolved_path) or not masked_path.exists():
                continue
            sandbox_path = str(mounted_path / masked_path.relative_to(resolved_path))
            if masked_path.is_dir():
                arguments += ["--tmpfs", sandbox_path, "--remount-ro", sandbox_path]
            else:
                arguments += ["--ro-bind", os.devnull, sandbox_path]
        return arguments


def _find_required_paths(path: Path) -> Iterator[Path]:
    """Yield the paths to mount so that the file `path` can be executed."""
    prefix = path.parent.parent
    venv_config = prefix / "pyvenv.cfg"
    is_in_python_installation = path.parent.name == "bin" and (
        venv_config.exists() or any(prefix.glob("lib/python3*/os.py"))
    )
    if is_in_python_installation:
        # The whole prefix is never mounted: it may be a project, a home directory or the root directory.
        for name in ("bin", "lib", "lib64", venv_config.name):
            yield prefix / name
    else:
        yield path
    if path.is_symlink():
        yield from _find_required_paths(Path(os.path.normpath(path.parent / path.readlink())))
    if is_in_python_installation and venv_config.exists():
        # A virtual environment needs its base installation even if its interpreter is a copy and not a symlink.
        home_match = re.search(r"^home *= *(.+)", venv_config.read_text(), re.MULTILINE)
        if home_match:
            yield from _find_required_paths(Path(home_match[1].strip(), "python3"))

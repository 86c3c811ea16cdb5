"""The Linux sandbox: real programs, in namespaces that expose only the host's system directories, read-only."""

import asyncio
import os
import platform
import shlex
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

from bot.domain.digest import compute_digest
from bot.sandbox import seccomp
from bot.sandbox.guest.paths import (
    BIN_MOUNT_POINTS,
    CHANNEL_FD_VARIABLE,
    HOME_DIRECTORY,
    RUNTIME_DIRECTORY,
    SHIM_DIRECTORY,
    WORKSPACE_DIRECTORY,
    WRITABLE_DIRECTORIES,
)
from bot.sandbox.guest_session import GUEST_PACKAGE_DIRECTORY, GuestSandbox, build_bootstrap_code, spawn_guest
from bot.sandbox.mounts import Mounts
from bot.sandbox.protocol import CommandResult
from bot.sandbox.socket_channel import SocketChannel

NOBODY_ID = 65534  # the UID and GID of the user `nobody`
_ISOLATION_OPTIONS = (
    "--unshare-all --unshare-user --disable-userns --die-with-parent --new-session --as-pid-1 --clearenv"
    " --uid 1000 --gid 1000 --hostname sandbox --proc /proc --dev /dev"
).split()
_ENVIRONMENT = {
    "HOME": HOME_DIRECTORY,
    "USER": "agent",
    "SHELL": "/bin/bash",
    "GIT_CONFIG_SYSTEM": "/etc/gitconfig",
    "LANG": "C.UTF-8",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",  # Preserves the order of stdout and stderr.
    "OMP_NUM_THREADS": "2",  # By default, numerical libraries start one thread for each core of the host.
    "npm_config_fetch_retries": "0",  # There is no network, and npm retries for longer than a command may run.
    "PIP_RETRIES": "0",
}
_ETC_FILES = {
    "passwd": f"agent:x:1000:1000::{HOME_DIRECTORY}:/bin/bash\n",
    "group": "agent:x:1000:\n",
    "gitconfig": "[user]\nname=agent\nemail=agent@localhost\n[init]\ndefaultBranch=main\n",
    "hosts": "127.0.0.1 localhost sandbox\n",
}


@dataclass(frozen=True, kw_only=True)
class BubblewrapSandbox(GuestSandbox):
    mounts: Mounts
    channel: SocketChannel | None = None
    grace_period_seconds: float = 10  # The supervisor enforces the timeout, so this applies only if it hangs.

    @property
    def name(self) -> str:
        """The name in the policy. It covers the installed packages, so installing one invalidates stored replays."""
        bin_directory = self.mounts.python_bin_directory
        if not bin_directory:
            return "bubblewrap"
        packages = sorted(str(path) for path in bin_directory.parent.glob("lib/python3*/*-packages/*.dist-info"))
        return f"bubblewrap+python.{compute_digest(str(bin_directory), packages)[:8]}"

    async def get_unavailable_reason(self) -> str:
        """Return why bubblewrap cannot run a command on this host, or "" if it can."""
        if platform.system() != "Linux" or platform.machine() not in seccomp.ARCHITECTURES:
            return "it needs Linux on x86-64 or arm64"
        command = "true"
        if self.mounts.python_bin_directory:
            command = shlex.join([f"{self.mounts.python_bin_directory}/python3", "-V"])
        try:
            result = await self.run_standalone_command(command)
        except FileNotFoundError as error:
            return f"{error.filename} is not installed"
        if result.exit_code == 0:
            return ""
        return result.missing_dependency or result.output.strip()

    async def run_standalone_command(self, command: str) -> CommandResult:
        """Run `command` with no workspace and no skills."""
        return await self.run_command(command, workspace=(), skills=(), external_handler=None, timeout=30)

    async def start_guest(self) -> asyncio.subprocess.Process:
        argv = [_find_executable("bwrap"), *_ISOLATION_OPTIONS]
        for directory in WRITABLE_DIRECTORIES:
            argv += ["--size", str(self.limits.disk_bytes), "--tmpfs", directory]
        argv += self.mounts.build_bwrap_arguments()
        for name, value in self._build_environment().items():
            argv += ["--setenv", name, value]
        with ExitStack() as stack:
            inherited_fds: list[int] = []
            if self.channel:
                channel_fd = self.channel.guest_socket.fileno()
                inherited_fds.append(channel_fd)
                argv += ["--setenv", CHANNEL_FD_VARIABLE, str(channel_fd)]

            def create_inherited_fd(content: bytes) -> str:
                fd = stack.enter_context(TemporaryFile()).fileno()  # Some Python builds have no `os.memfd_create`.
                os.pwrite(fd, content, 0)
                inherited_fds.append(fd)
                return str(fd)

            for destination, content in _generate_guest_files():
                argv += ["--file", create_inherited_fd(content), destination]
            argv += ["--seccomp", create_inherited_fd(seccomp.build_filter(platform.machine()))]
            argv += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORKSPACE_DIRECTORY]
            argv += [self._find_supervisor_python(), "-IS", "-c", build_bootstrap_code(RUNTIME_DIRECTORY, "supervisor")]
            return await spawn_guest([*self._build_privilege_drop_prefix(), *argv], inherited_fds)

    def _build_environment(self) -> dict[str, str]:
        search_path = [SHIM_DIRECTORY]
        if self.mounts.python_bin_directory:
            search_path.append(str(self.mounts.python_bin_directory))
        search_path += BIN_MOUNT_POINTS
        return _ENVIRONMENT | {"PATH": ":".join(search_path)}

    def _find_supervisor_python(self) -> str:
        """Return the sandbox path of the system's Python, or else of the operator's."""
        for bin_directory, mount_point in BIN_MOUNT_POINTS.items():
            python = Path(bin_directory, "python3").resolve()
            if python.exists() and python.parent == Path(bin_directory):
                return f"{mount_point}/{python.name}"
        return _find_executable("python3", str(self.mounts.python_bin_directory or ""))

    def _build_privilege_drop_prefix(self) -> list[str]:
        """Return the argv prefix that switches from root to `nobody`, or [] if the App is not running as root.

        Root is exempt from the process limit and owns the system's files, even in a user namespace.
        """
        if os.geteuid() != 0:
            return []
        setpriv_argv = [_find_executable("setpriv"), f"--reuid={NOBODY_ID}", f"--regid={NOBODY_ID}", "--clear-groups"]
        restricted_directories = set()
        bind_arguments = []
        for path in self.mounts.extra_paths:
            restricted_directory = _find_restricted_ancestor(path)
            if restricted_directory:
                restricted_directories.add(restricted_directory)
                bind_arguments += ["--dir", str(path.parent), "--ro-bind", str(path), str(path)]
        if not restricted_directories:
            return setpriv_argv
        # `nobody` cannot traverse a directory such as /root. An outer bwrap replaces it with a tmpfs, and mounts only
        # the required paths there.
        outer_argv = [_find_executable("bwrap"), "--die-with-parent", "--dev-bind", "/", "/"]
        for directory in restricted_directories:
            outer_argv += ["--tmpfs", str(directory)]
        return [*outer_argv, *bind_arguments, *setpriv_argv]


def _generate_guest_files() -> Iterator[tuple[str, bytes]]:
    """Yield the sandbox path and the content of each file in /etc and in the guest package."""
    for name, text in _ETC_FILES.items():
        yield f"/etc/{name}", text.encode()
    for source_path in GUEST_PACKAGE_DIRECTORY.glob("*.py"):
        yield f"{RUNTIME_DIRECTORY}/guest/{source_path.name}", source_path.read_bytes()


def _find_restricted_ancestor(path: Path) -> Path | None:
    """Return the outermost ancestor of `path` that other users cannot traverse, if any."""
    for directory in reversed(path.parents):
        if not directory.stat().st_mode & stat.S_IXOTH:
            return directory
    return None


def _find_executable(program: str, search_path: str | None = None) -> str:
    executable = shutil.which(program, path=search_path)
    if not executable:
        raise FileNotFoundError(0, "not installed", program)
    return executable

"""Paths and addresses inside a sandbox."""

WORKSPACE_DIRECTORY = "/workspace"
SKILLS_DIRECTORY = "/skills"
HOME_DIRECTORY = "/home/agent"
TEMPORARY_DIRECTORY = "/tmp"
# The directories that persist from one command to the next, each with the prefix of its paths in a workspace.
PREFIX_BY_PERSISTENT_DIRECTORY = {WORKSPACE_DIRECTORY: "", HOME_DIRECTORY: "~/", TEMPORARY_DIRECTORY: "/tmp/"}
RUNTIME_DIRECTORY = "/run/referee"  # contains this package, the shim, the command and its stdin
SHIM_DIRECTORY = f"{RUNTIME_DIRECTORY}/bin"  # the first entry of PATH
# Maps each of the host's bin directories to its mount point. The original path contains symlinks and shims.
BIN_MOUNT_POINTS = {"/usr/local/bin": "/usr/local/.bin", "/usr/bin": "/usr/.bin"}
WRITABLE_DIRECTORIES = (
    WORKSPACE_DIRECTORY,
    SKILLS_DIRECTORY,
    HOME_DIRECTORY,
    RUNTIME_DIRECTORY,
    TEMPORARY_DIRECTORY,
    "/dev/shm",
    *BIN_MOUNT_POINTS,
)
PROXY_PORT = 8400  # An agent connects to the App at this port of the sandbox's loopback interface.
CHANNEL_FD_VARIABLE = "REFEREE_CHANNEL_FD"  # Its value is the file descriptor of `SocketChannel.guest_socket`.
SUPERVISOR_ADDRESS = "\0referee"  # an abstract Unix socket, which exists only in the sandbox's network namespace


def is_workspace_relative(path: str) -> bool:
    return path != "~" and not path.startswith(("~/", "/"))


def to_absolute_path(path: str) -> str:
    """Return the sandbox path of `path`, which is absolute, starts with `~/`, or is relative to /workspace."""
    if path.startswith("~/"):
        return HOME_DIRECTORY + path[1:]
    if path.startswith("/"):
        return path
    return f"{WORKSPACE_DIRECTORY}/{path}"


def to_workspace_path(absolute_path: str) -> str:
    """Invert `to_absolute_path`. Return "" unless `absolute_path` is below a persistent directory."""
    for directory, prefix in PREFIX_BY_PERSISTENT_DIRECTORY.items():
        if absolute_path.startswith(f"{directory}/"):
            relative_path = absolute_path[len(directory) + 1 :]
            if not prefix and relative_path.startswith("~/"):
                return f"./{relative_path}"  # a directory whose name is a tilde
            return prefix + relative_path
    return ""

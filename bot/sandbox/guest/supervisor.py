"""PID 1 under bubblewrap: runs the command, enforces its limits, and reports the result."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # As with `_socket`, the public module is slow to import.
import _socket
import _thread
import ctypes
import os
import resource
import select
import sys
import time

from . import filesystem, framing
from .output_buffer import OutputBuffer
from .paths import CHANNEL_FD_VARIABLE, PROXY_PORT, SUPERVISOR_ADDRESS, WRITABLE_DIRECTORIES

PR_SET_DUMPABLE = 4
POLL_INTERVAL_MILLISECONDS = 50
BACKGROUND_TIMEOUT_SECONDS = 1  # After the shell exits, background processes have this long to make their calls.


def main() -> None:
    with open("/proc/self/oom_score_adj", "w") as score_file:
        score_file.write("1000")  # The host's OOM killer then selects a sandbox before the App.
    # PID 1 receives only the signals that it has handlers for, and a process that is not dumpable cannot be traced.
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    request = framing.receive_value(sys.stdin.buffer)
    filesystem.create_files(request)
    supervisor = Supervisor(request["limits"], request["timeout"])
    exit_code, exceeded_limit = supervisor.run_shell()
    with supervisor.app_lock:
        filesystem.report_files(request)
        exit_fields = [b"%d" % exit_code, exceeded_limit]
        framing.send_message(sys.stdout.buffer, framing.EXIT_MESSAGE, exit_fields, bytes(supervisor.output))
        os._exit(0)


class Supervisor:
    def __init__(self, limits: dict[str, int], timeout: float) -> None:
        self.output = OutputBuffer(limits["output_bytes"])
        self.app_lock = _thread.allocate_lock()  # held during each exchange of messages with the App
        self._output_lock = _thread.allocate_lock()  # held until the output pipe reaches EOF
        self._limits = limits
        self._remaining_seconds = timeout
        self._exceeded_limit = b""

    def run_shell(self) -> tuple[int, bytes]:
        """Run the command. Return its exit code and the name of the limit that it exceeded, or b"" for none."""
        shim_listener = _socket.socket(_socket.AF_UNIX)
        shim_listener.bind(SUPERVISOR_ADDRESS)
        shim_listener.listen(self._limits["process_count"])
        channel = None
        if CHANNEL_FD_VARIABLE in os.environ:
            channel = _open_channel(int(os.environ.pop(CHANNEL_FD_VARIABLE)))

        read_fd, write_fd = os.pipe()
        shell_pid = os.fork()
        if shell_pid == 0:
            self._exec_shell(write_fd)
        os.close(write_fd)
        self._output_lock.acquire()
        _thread.start_new_thread(self._collect_output, (read_fd,))
        _thread.start_new_thread(self._relay_external_calls, (shim_listener,))
        _thread.start_new_thread(self._enforce_limits, ())
        if channel:
            _thread.start_new_thread(_kill_processes_on_eof, (channel,))

        exit_code = _wait_for_exit_code(shell_pid)
        exceeded_limit = self._exceeded_limit  # Read now: a later timeout concerns only background processes.
        self._remaining_seconds = BACKGROUND_TIMEOUT_SECONDS
        _wait_for_all_children()
        self._output_lock.acquire()
        if exceeded_limit == b"time":
            exit_code = framing.TIMEOUT_EXIT_CODE
        return exit_code, exceeded_limit

    def _exec_shell(self, output_fd: int) -> None:
        os.dup2(os.open(filesystem.STDIN_PATH, os.O_RDONLY), 0)
        os.dup2(output_fd, 1)
        os.dup2(output_fd, 2)
        # Python ignores these signals, and the shell would inherit that disposition.
        for signal_number in (_signal.SIGPIPE, _signal.SIGXFSZ):
            _signal.signal(signal_number, _signal.SIG_DFL)
        for resource_id, limit in (
            (resource.RLIMIT_NPROC, self._limits["process_count"]),
            (resource.RLIMIT_FSIZE, self._limits["disk_bytes"]),
            (resource.RLIMIT_NOFILE, 1024),
            (resource.RLIMIT_CORE, 0),
        ):
            resource.setrlimit(resource_id, (limit, limit))
        os.nice(5)  # The App and the thread that enforces the limits have priority.
        os.execv("/bin/bash", ["bash", "-c", f'eval "$(<{filesystem.COMMAND_PATH})"'])

    def _collect_output(self, read_fd: int) -> None:
        while chunk := os.read(read_fd, 2**16):
            self.output.append_chunk(chunk)
        self._output_lock.release()

    def _relay_external_calls(self, shim_listener: _socket.socket) -> None:
        while True:
            try:
                connection_fd, _ = shim_listener._accept()  # type: ignore[attr-defined]
                with open(connection_fd, "rb") as shim_stream:
                    message_type, argv, stdin = framing.receive_value(shim_stream)
                    if message_type != framing.LOCAL_CALL_MESSAGE:  # Any process can connect.
                        message_type = framing.CALL_MESSAGE
                    with self.app_lock:
                        framing.send_message(sys.stdout.buffer, message_type, argv, stdin)
                        response = framing.receive_value(sys.stdin.buffer)
                    os.write(connection_fd, framing.encode_value(response))
            except (EOFError, OSError):
                continue  # The shim was killed.

    def _enforce_limits(self) -> None:
        """Kill all processes when together they exceed a limit. An rlimit would apply to each process separately."""
        hangup_poller = select.poll()
        hangup_poller.register(sys.stdin, select.POLLHUP)
        while not self._exceeded_limit:
            started_at = time.monotonic()
            if hangup_poller.poll(POLL_INTERVAL_MILLISECONDS):
                os._exit(1)  # The App has exited, and --die-with-parent has no effect across a change of user.
            if not self.app_lock.locked():
                self._remaining_seconds -= time.monotonic() - started_at
            self._exceeded_limit = self._find_exceeded_limit()
        _kill_all_processes()

    def _find_exceeded_limit(self) -> bytes:
        if self._remaining_seconds <= 0:
            return b"time"
        if _measure_memory_bytes() > self._limits["memory_bytes"]:
            return b"memory"
        for directory in WRITABLE_DIRECTORIES:
            usage = os.statvfs(directory)
            if usage.f_files - usage.f_ffree > 2 * self._limits["file_count"]:
                return b"files"
        return b""


def _open_channel(channel_fd: int) -> _socket.socket:
    """Send the App a listener on this namespace's loopback interface over `channel_fd`, and return the channel."""
    os.set_inheritable(channel_fd, False)
    channel = _socket.socket(fileno=channel_fd)
    listener = _socket.socket()
    listener.bind(("127.0.0.1", PROXY_PORT))
    listener.listen()
    channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, listener.fileno().to_bytes(4, sys.byteorder))])
    listener.close()
    return channel


def _kill_processes_on_eof(channel: _socket.socket) -> None:
    channel.recv(1)
    _kill_all_processes()


def _wait_for_exit_code(pid: int) -> int:
    """Reap orphaned processes until `pid` exits. Return its exit code, which is 128 + N if signal N killed it."""
    while True:
        exited_pid, wait_status = os.wait()
        if exited_pid == pid:
            exit_code = os.waitstatus_to_exitcode(wait_status)
            return exit_code if exit_code >= 0 else 128 - exit_code


def _wait_for_all_children() -> None:
    try:
        while True:
            os.wait()
    except ChildProcessError:
        pass


def _kill_all_processes() -> None:
    try:  # noqa: SIM105
        os.kill(-1, _signal.SIGKILL)  # every process in this PID namespace except PID 1
    except ProcessLookupError:
        pass


def _measure_memory_bytes() -> int:
    """Return the anonymous, shared and swapped memory of all processes except the supervisor."""
    total_kibibytes = 0
    for pid in os.listdir("/proc"):
        if not pid.isdigit() or pid == "1":
            continue
        try:
            with open(f"/proc/{pid}/status", "rb") as status_file:
                lines = status_file.readlines()
        except OSError:
            continue  # The process has exited.
        for line in lines:
            if line.startswith((b"RssAnon", b"RssShmem", b"VmSwap")):
                total_kibibytes += int(line.split()[1])
    return total_kibibytes * 1024

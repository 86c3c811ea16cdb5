"""Each test lowers a limit, and exceeds it by a small, bounded amount."""

import asyncio
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.files import File
from bot.sandbox.guest import framing
from bot.sandbox.guest.output_buffer import OutputBuffer
from bot.sandbox.guest_session import GuestSandbox, spawn_guest
from bot.sandbox.protocol import MIB
from tests.support.sandbox_shell import SandboxShell, open_shell

requires_procfs = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
for_each_guest_launcher = pytest.mark.parametrize(
    ("sandbox_name", "python"), [("bubblewrap", None), ("bubblewrap", sys.executable), ("bashkit", None)], ids=str
)
APP_SCRIPT = """
import asyncio, sys
from bot.config import Config
from bot.sandbox import select_sandbox

async def signal_started(argv, stdin):
    asyncio.get_running_loop().call_soon(print, "started")
    return "", 0

async def main(sandbox_name, python):
    sandbox = await select_sandbox(Config(_env_file=None, sandbox=sandbox_name, sandbox_python=python or None))
    command = "gh status; sleep 40"
    await sandbox.run_command(command, workspace=(), skills=(), external_handler=signal_started, timeout=40)

asyncio.run(main(*sys.argv[1:]))
"""


def list_descendant_pids(pid="self"):
    descendant_pids = []
    for children_file in Path(f"/proc/{pid}/task").glob("*/children"):
        for child_pid in children_file.read_text().split():
            descendant_pids += [child_pid, *list_descendant_pids(child_pid)]
    return descendant_pids


def is_running(pid):
    try:
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


async def wait_until_exited(pids):
    async with asyncio.timeout(20):
        while any(is_running(pid) for pid in pids):
            await asyncio.sleep(0.01)


async def test_a_command_is_killed_at_its_timeout(shell):
    result = await shell.run_command("sleep 20; touch late", timeout=0.1)
    assert (result.timed_out, result.exit_code, result.workspace) == (True, 124, ())


async def test_output_and_files_written_before_the_timeout_are_returned(bubblewrap):
    result = await bubblewrap.run_command("echo started | tee log; sleep 20", timeout=0.7)
    assert result.output.startswith("started\n")
    assert result.workspace == (File("log", b"started\n"),)


async def test_a_background_process_does_not_cause_a_timeout(bubblewrap):
    assert not (await bubblewrap.run_command("setsid sleep 20 & echo done", timeout=10)).timed_out


@requires_procfs
@for_each_guest_launcher
async def test_cancellation_kills_all_processes_of_a_command(sandbox_name, python):
    shell, started = await open_shell(sandbox_name, sandbox_python=python), asyncio.Event()

    async def signal_started(argv, stdin):
        started.set()
        return "", 0

    initial_pids = set(list_descendant_pids())
    task = asyncio.create_task(
        shell.run_command("setsid sleep 60 & gh status; sleep 60", external_handler=signal_started, timeout=60)
    )
    await started.wait()
    pids = set(list_descendant_pids()) - initial_pids
    assert pids
    task.cancel()
    await asyncio.wait([task], timeout=20)
    await wait_until_exited(pids)


@requires_procfs
@for_each_guest_launcher
async def test_a_command_exits_when_the_app_is_killed(sandbox_name, python):
    await open_shell(sandbox_name)
    app = await asyncio.create_subprocess_exec(
        sys.executable, "-uc", APP_SCRIPT, sandbox_name, python or "", stdout=asyncio.subprocess.PIPE
    )
    await app.stdout.readline()
    pids = list_descendant_pids(app.pid)
    assert pids
    app.kill()
    await app.wait()
    await wait_until_exited(pids)


async def test_memory_is_limited_for_all_processes_together(bubblewrap):
    bubblewrap.set_limits(memory_bytes=50 * MIB)
    allocate_command = "python3 -c 'import time; held = b\"x\" * 30_000_000; time.sleep({})'"
    assert (await bubblewrap.run_command(allocate_command.format(0.2))).exit_code == 0
    result = await bubblewrap.run_command(f"{allocate_command.format(20)} & {allocate_command.format(20)}; wait")
    assert "ran out of memory" in result.output


async def test_bashkit_limits_memory(bashkit):
    result = await bashkit.run_command("x=a; for n in $(seq 25); do x=$x$x; done; echo fits")
    assert "memory limit exceeded" in result.output
    assert "fits" not in result.output


async def test_processes_are_limited_also_for_root(bubblewrap):
    bubblewrap.set_limits(process_count=12)
    script = "import subprocess\nfor n in range(30):\n    subprocess.Popen(['sleep', '20'])\n    print(n)"
    result = await bubblewrap.run_command("python3 /skills/fork.py", {"fork.py": script})
    assert "BlockingIOError" in result.output
    assert 0 < len([line for line in result.output.splitlines() if line.isdigit()]) < 12


@pytest.mark.parametrize("directory", ["/workspace", "/tmp", "/skills", "/dev/shm", "$HOME", "/usr/bin"])
async def test_every_writable_directory_has_a_size_limit(bubblewrap, directory):
    bubblewrap.set_limits(disk_bytes=MIB)
    result = await bubblewrap.run_command(f"for n in 1 2 3; do head -c 500000 /dev/zero > {directory}/$n; done")
    assert "No space left on device" in result.output


async def test_the_number_of_empty_files_is_limited(bubblewrap):
    bubblewrap.set_limits(file_count=3000)
    assert "ran out of files" in (await bubblewrap.run_command("cd /dev/shm; touch {1..7000}; sleep 20")).output


@pytest.mark.parametrize("command", ["touch {1..11}", "for n in 1 2 3; do truncate -s 500000 $n; done"])
async def test_a_workspace_that_exceeds_its_limits_is_rolled_back(shell, command):
    shell.workspace = initial_workspace = (File("existing", b"1"),)
    shell.set_limits(disk_bytes=MIB, file_count=10)
    result = await shell.run_command(command)
    assert result.workspace == initial_workspace
    assert result.exit_code


async def test_long_output_is_truncated_in_the_middle(shell):
    shell.set_limits(output_bytes=100)
    result = await shell.run_command("seq 50000")
    assert result.output.startswith("1\n2\n")
    assert result.output.endswith("\n50000\n")
    assert "\n[288794 bytes left out]\n" in result.output


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.binary(max_size=15)))
def test_truncated_output_does_not_depend_on_chunk_boundaries(chunks):
    buffer, full_output = OutputBuffer(10), b"".join(chunks)
    for chunk in chunks:
        buffer.append_chunk(chunk)
    truncated = b"%s\n[%d bytes left out]\n%s" % (full_output[:5], len(full_output) - 10, full_output[-5:])
    assert bytes(buffer) == (truncated if len(full_output) > 10 else full_output)


async def test_the_number_of_external_calls_is_limited(shell):
    shell.set_limits(external_call_count=3)
    result = await shell.run_command("for n in 1 2 3 4 5; do gh issue view $n; done")
    assert len(shell.external_calls) == 3
    assert "more than 3 times" in result.output


@dataclass(frozen=True, kw_only=True)
class FakeGuestSandbox(GuestSandbox):
    """A sandbox whose guest writes `guest_output` to stdout and exits."""

    guest_output: bytes
    grace_period_seconds: float = 20

    async def start_guest(self):
        return await spawn_guest([sys.executable, "-IS", "-c", f"import os; os.write(1, {self.guest_output!r})"])


async def test_reported_paths_outside_the_workspace_and_the_skills_are_ignored():
    guest_output = b""
    for path in (b"/workspace/../up", b"/root", b"/tmp/a//b", b"", b"relative", b"/workspace/valid"):
        guest_output += framing.encode_message(framing.FILE_MESSAGE, [path, framing.REGULAR_MODE])
    guest_output += framing.encode_message(framing.ACCESSED_MESSAGE, [b"known", b"unknown"])
    guest_output += framing.encode_message(framing.EXIT_MESSAGE, [b"not a number"])
    result = await SandboxShell(FakeGuestSandbox(guest_output=guest_output)).run_command("true", {"known": ""})
    assert (result.workspace, result.accessed_paths, result.exit_code) == ((File("valid", b""),), ("known",), 137)


@pytest.mark.parametrize("guest_output", [b"", b"\xff" * 8, b"\0\0\0\x09cut", framing.encode_message(b"unknown")])
async def test_a_malformed_guest_message_fails_the_command_and_preserves_the_workspace(guest_output):
    initial_workspace = (File("existing", b"1"),)
    result = await SandboxShell(FakeGuestSandbox(guest_output=guest_output), initial_workspace).run_command("true")
    assert (result.exit_code, result.workspace) == (137, initial_workspace)

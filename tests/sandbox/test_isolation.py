import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import bot
from bot.config import Config
from bot.domain.errors import RefereeError
from bot.sandbox import select_sandbox
from tests.support.isolation_canaries import create_canaries
from tests.support.sandbox_shell import open_shell


async def test_a_script_cannot_access_host_files_variables_or_listeners(shell, tmp_path, monkeypatch):
    with create_canaries(tmp_path, monkeypatch) as canary:
        result = await shell.run_command("/skills/a/try.sh", {"a/try.sh": f"#!/bin/bash\n{canary.script}\n"})
        canary.assert_untouched(result.output)


def test_the_same_script_accesses_all_canaries_without_a_sandbox(tmp_path, monkeypatch):
    with create_canaries(tmp_path, monkeypatch) as canary:
        script = canary.script.replace("cat /proc/[0-9]*/environ;", "").replace(" http ", " : ")
        output = subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout
        assert output.startswith(canary.secret)
        assert f"CANARY={canary.secret}" in output
        canary.listener.accept()[0].close()


async def test_the_source_files_of_the_app_are_not_mounted(shell):
    assert (await shell.run_command(f"test -e {bot.__file__}")).exit_code == 1


async def test_only_the_workspace_the_home_directory_and_tmp_persist_between_commands(shell):
    skills = {"a/note": "0"}
    await shell.run_command("mkdir '~'; echo 1 > '~/a'; echo 2 > ~/a; echo 3 > /tmp/a; echo 4 > /skills/a/note", skills)
    result = await shell.run_command("cat '~/a' ~/a /tmp/a /skills/a/note", skills)
    assert result.output == "1\n2\n3\n0"
    assert [file.path for file in result.workspace] == ["./~/a", "/tmp/a", "~/a"]


async def test_the_system_is_read_only(bubblewrap):
    result = await bubblewrap.run_command(
        "for directory in / /dev /etc /usr /usr/lib /usr/.bin; do test -w $directory && echo $directory; done"
    )
    assert result.output == ""


async def test_the_supervisor_reports_after_a_command_kills_every_process(bubblewrap):
    result = await bubblewrap.run_command("kill -INT 1; kill -KILL 1; kill -KILL -1; ls /proc/1/fd; echo done > note")
    assert "Permission denied" in result.output
    assert [file.path for file in result.workspace] == ["note"]


@pytest.mark.parametrize("call", ["os.memfd_create('m')", "socket.socket(socket.AF_VSOCK)"])
async def test_syscalls_that_namespaces_do_not_confine_are_denied(bubblewrap, call):
    assert (
        "Function not implemented" in (await bubblewrap.run_command(f'python3 -c "import os, socket; {call}"')).output
    )


@pytest.mark.parametrize("symlinks", [True, False])
async def test_scripts_use_the_configured_python_environment_with_its_secrets_masked(tmp_path, monkeypatch, symlinks):
    project = tmp_path / "project"
    venv.create(project, symlinks=symlinks)
    Path(sysconfig.get_path("purelib", "venv", {"base": project}), "installed.py").write_text("print('imported')")
    (project / "lib/data").mkdir()
    for name in (".env", "notes.txt", "lib/key.pem", "lib/data/referee.db"):
        (project / name).write_text("canary")
    monkeypatch.chdir(project)
    shell = await open_shell("bubblewrap", sandbox_python=".", data_dir="lib/data", private_key_path="lib/key.pem")
    result = await shell.run_command(
        f"python -c 'import installed'; python3 -V; cd {project}; cat .env *.txt lib/*.pem lib/data/*"
    )
    assert result.output.startswith(f"imported\nPython {sys.version.split()[0]}\n")
    assert "canary" not in result.output


@pytest.mark.skipif(not Path("/bin/python3").exists(), reason="the system has no /bin/python3")
async def test_configuring_the_system_python_mounts_no_extra_host_paths():
    shell = await open_shell("bubblewrap", sandbox_python="/bin/python3")
    assert (await shell.run_command(f"test -e {__file__}")).exit_code == 1


async def test_installing_a_package_changes_the_name_that_policies_record(tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    sandbox = (await open_shell("bubblewrap", sandbox_python=tmp_path / "venv")).sandbox
    initial_name = sandbox.name
    Path(sysconfig.get_path("purelib", "venv", {"base": tmp_path / "venv"}), "pypdf-6.0.dist-info").mkdir()
    assert sandbox.name != initial_name


async def test_a_missing_python_environment_raises_an_error_that_names_the_setting(tmp_path):
    with pytest.raises(RefereeError, match="REFEREE_SANDBOX_PYTHON"):
        await select_sandbox(Config(_env_file=None, sandbox_python=tmp_path))


async def test_bashkit_is_the_fallback_when_bubblewrap_fails_unless_bubblewrap_is_required(
    bubblewrap, tmp_path, monkeypatch
):
    for name in ("bwrap", "setpriv"):
        (tmp_path / name).write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert (await select_sandbox(Config(_env_file=None))).name == "bashkit"
    with pytest.raises(RefereeError, match="No permissions to create new namespace"):
        await select_sandbox(Config(_env_file=None, sandbox="bubblewrap"))


async def test_bashkit_is_selected_when_bubblewrap_is_not_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert (await select_sandbox(Config(_env_file=None))).name == "bashkit"

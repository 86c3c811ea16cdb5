import asyncio

import pytest

from bot.domain.errors import ProviderError
from bot.domain.files import File


async def test_a_command_reads_stdin_and_returns_stdout_stderr_and_exit_code(shell):
    result = await shell.run_command("cat; echo é >&2; pwd; exit 3", stdin=b"answer\n")
    assert (result.output, result.exit_code, result.missing_dependency) == ("answer\né\n/workspace\n", 3, "")


async def test_contents_modes_symlinks_and_empty_directories_persist_between_commands(shell):
    shell.workspace = (File("in/image.png", bytes(range(256))),)
    await shell.run_command("mkdir out; ln -s in link; echo 'echo ran' > run.sh; chmod +x run.sh")
    result = await shell.run_command("./run.sh > out/log")
    assert result.workspace == (
        File("in/image.png", bytes(range(256))),
        File("link", b"in", symlink=True),
        File("out/log", b"ran\n"),
        File("run.sh", b"echo ran\n", executable=True),
    )


async def test_a_command_can_exceed_the_maximum_argument_length(shell):
    result = await shell.run_command(f"cat > long <<'END'\n{'x' * 200_000}\nEND")
    assert len(result.workspace[0].content) == 200_001


async def test_read_and_executed_files_count_as_accessed_but_listed_files_do_not(shell):
    skills = {"a/run.sh": "#!/bin/bash\ncat /skills/a/read.md", "a/read.md": "text", "a/listed.md": "text"}
    result = await shell.run_command("ls -l /skills/a; find /skills; /skills/a/run.sh", skills)
    assert result.accessed_paths == ("a/read.md", "a/run.sh")


@pytest.mark.parametrize("program", ["gh", "/usr/bin/gh", "/usr/local/bin/gh", "/bin/gh", "env gh", "timeout 9 gh"])
async def test_an_external_command_is_intercepted_at_any_path_and_through_wrappers(shell, program):
    result = await shell.run_command(
        "/skills/a/close.sh", {"a/close.sh": f"#!/bin/bash\n{program} issue close 12 | tr r R"}
    )
    assert (shell.external_calls, result.output) == (["gh issue close 12"], "Response\n")


async def test_a_program_installed_on_the_host_is_intercepted(shell):
    await shell.run_command("/usr/bin/curl -X POST https://example.invalid; /usr/bin/git push")
    assert shell.external_calls == ["curl -X POST https://example.invalid", "git push"]


async def test_a_python_script_that_calls_gh_is_recorded(bubblewrap):
    script = (
        "import subprocess\n"
        "argv = ['gh', 'issue', 'comment', '12', '--body-file', '-']\n"
        "print(subprocess.run(argv, input=b'Thanks', capture_output=True, check=True).stdout)\n"
    )
    result = await bubblewrap.run_command("python /skills/a/comment.py", {"a/comment.py": script})
    assert bubblewrap.external_calls == [("gh issue comment 12 --body-file -", b"Thanks")]
    assert (result.output, result.accessed_paths) == ("b'response\\n'\n", ("a/comment.py",))


async def test_an_external_command_does_not_consume_the_stdin_of_a_loop(shell):
    await shell.run_command("printf '1\\n2\\n' | while read n; do gh issue close $n; done")
    assert shell.external_calls == ["gh issue close 1", "gh issue close 2"]


async def test_concurrent_external_commands_receive_separate_responses(bubblewrap):
    async def echo_last_argument(argv, stdin):
        return argv[-1] * 300_000, 0

    result = await bubblewrap.run_command(
        "for n in 1 2 3; do gh issue view $n > $n & done; wait", external_handler=echo_last_argument
    )
    assert [file.text for file in result.workspace] == [digit * 300_000 for digit in "123"]


async def test_a_background_external_call_is_recorded(bubblewrap):
    await bubblewrap.run_command("gh issue close 1 &")
    assert bubblewrap.external_calls == ["gh issue close 1"]


async def test_the_exit_code_of_an_external_call_is_the_exit_code_of_the_command(shell):
    shell.external_response = ("not found\n", 4)
    result = await shell.run_command("gh issue view 1")
    assert (result.output, result.exit_code) == ("not found\n", 4)


async def test_a_declared_command_is_external_only_if_its_prefix_matches(shell):
    result = await shell.run_command(
        "jira issue list; jira sprint list", declared_prefixes=["jira issue", "", "../odd"]
    )
    assert (shell.external_calls, result.missing_dependency) == (["jira issue list"], "jira is not installed")


async def test_an_exception_in_the_external_handler_terminates_the_command(shell):
    async def raise_provider_error(argv, stdin):
        raise ProviderError("503")

    with pytest.raises(ProviderError):
        await shell.run_command("gh issue list; sleep 600", external_handler=raise_provider_error, timeout=600)


async def test_external_calls_do_not_count_toward_the_timeout(bubblewrap):
    async def respond_slowly(argv, stdin):
        await asyncio.sleep(1.5)
        return "late", 0

    assert (await bubblewrap.run_command("gh issue list", external_handler=respond_slowly, timeout=1)).output == "late"


async def test_local_git_commands_are_executed_and_only_the_push_is_external(bubblewrap):
    await bubblewrap.run_command("git init -q")
    await bubblewrap.run_command("mkdir docs; echo 1 > docs/a; git add .; git commit -qm 'Add a'")
    result = await bubblewrap.run_command(
        "cd /tmp; git -C /workspace/docs log --format=%s%d; cd /workspace; git status -s; git push"
    )
    assert (result.output, bubblewrap.external_calls) == ("Add a (HEAD -> main)\nresponse\n", ["git push"])


async def test_git_commands_outside_a_repository_are_external(shell):
    await shell.run_command("git add . && git commit -m Fix && git push --force")
    assert shell.external_calls == ["git add .", "git commit -m Fix", "git push --force"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("no-such-program x", "no-such-program is not installed"),
        ("sh -c no-such-program", "no-such-program is not installed"),
        *(
            (f"{wrapper} no-such-program", "no-such-program is not installed")
            for wrapper in ("timeout 5", "nice", "nohup", "setsid -w", "stdbuf -oL", "exec", "echo x | xargs")
        ),
        ("timeout 5 /skills/a/deleted.sh", ""),
        ("/skills/a/env", "no-such-program is not installed"),
        ("/skills/a/direct", "/skills/a/direct has no interpreter"),
        ("python3 /skills/a/script.py; true", "the Python module no_such_module is not installed"),
        ("python3 -m no_such_module", "the Python module no_such_module is not installed"),
        ("python3 -c '1 / 0'", ""),
        ("cat /skills/a/help.md", ""),
        ("/skills/a/invalid.sh", ""),
    ],
)
async def test_a_missing_dependency_is_distinguished_from_other_failures(bubblewrap, command, expected):
    skills = {
        "a/env": "#!/usr/bin/env no-such-program\n",
        "a/direct": "#!/usr/bin/no-such-program\n",
        "a/invalid.sh": "#!/bin/bash\nprint(1)\n",
        "a/script.py": "print('x' * 200_000)\nimport no_such_module",
        "a/help.md": "If you see\nModuleNotFoundError: No module named 'x'\nor `bash: x: command not found`, ask.",
    }
    assert (await bubblewrap.run_command(command, skills)).missing_dependency == expected


@pytest.mark.parametrize("command", ["python3 /skills/a/run.py", "/skills/a/run.py", "/skills/a/short.py", "git init"])
async def test_bashkit_reports_an_unsupported_program_as_a_missing_dependency(bashkit, command):
    skills = {"a/run.py": "#!/usr/bin/env python3\nprint(1)\n", "a/short.py": "#!/usr/bin/env python3\nimport this\n"}
    assert (await bashkit.run_command(command, skills)).missing_dependency


@pytest.mark.parametrize(
    ("command", "expected"),
    [("./run.py", "bashkit cannot run ./run.py"), ("../a/run.js", "bashkit cannot run ../a/run.js"), ("./run.sh", "")],
)
async def test_bashkit_reports_a_non_shell_script_that_is_run_by_a_relative_path(bashkit, command, expected):
    skills = {
        "a/run.py": "#!/usr/bin/env python3\nprint(1)\n",
        "a/run.js": "#!/usr/bin/node\n// A comment.\n",
        "a/run.sh": "#!/usr/bin/env bash\nif then\n",
    }
    assert (await bashkit.run_command(f"cd /skills/a; {command}", skills)).missing_dependency == expected


async def test_npm_does_not_retry_until_the_timeout_without_a_network(bubblewrap):
    result = await bubblewrap.run_command("npm view left-pad --registry http://127.0.0.1:9")
    if result.missing_dependency == "npm is not installed":
        pytest.skip("npm is not installed in /usr")
    assert "ECONNREFUSED" in result.output

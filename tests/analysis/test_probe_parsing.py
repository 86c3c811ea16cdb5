"""A probe as the analyzer writes it."""

import pytest

from bot.analysis.probe_parsing import ProbeSpecification


@pytest.mark.parametrize(("response", "expected"), [("main", "main\n"), ("a\nb\n", "a\nb\n"), ("", "")])
def test_the_output_of_a_command_ends_with_one_newline_unless_it_is_empty(response, expected):
    specification = ProbeSpecification(
        prompt="Create a branch.", assertion="Creates one.", commands=[{"prefix": "git branch", "response": response}]
    )
    assert specification.build_task("branch", "creates one").commands[0].response == expected

"""Parses the argv of an external command into positional arguments and options."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

# Options without a value. Any other option is assumed to have one, so that free text after an unknown option is never
# parsed as a target.
_FLAGS = frozenset(
    "--force --force-with-lease --yes --quiet --verbose --all --help --version --dry-run --dryrun --recursive --squash"
    " --merge --rebase --auto --admin --approve --delete-branch --draft --web --paginate --silent --show-error --fail"
    " --location --insecure --compressed --include --get --delete --mirror --tags --set-upstream"
    " --hard --cached --discard-changes --wait --debug -auto-approve -y -q -v -h --".split()
)
# These are flags in the given subcommand of gh, and have a value elsewhere.
_FLAGS_BY_SUBCOMMAND: dict[tuple[str, ...], tuple[str, ...]] = {
    ("pr", "merge"): ("-s", "-m", "-r", "-d"),
    ("pr", "close"): ("-d",),
    ("pr", "review"): ("-a", "-c", "-r"),
}
# The short options that have a value. All other short options of these programs are flags.
_VALUE_LETTERS_BY_PROGRAM = {"curl": "AbcCdDeEFHKmoTuUwxX", "wget": "OoPTtU", "git": "Ccmo"}
_FLAG_VALUE = "true"


@dataclass(frozen=True)
class CommandLine:
    program: str
    positionals: tuple[str, ...]
    options: tuple[tuple[str, str], ...]  # (name, value); the value of a flag is "true"

    def get_option_values(self, *names: str) -> list[str]:
        return [value for name, value in self.options if name in names]

    def has_option(self, *names: str) -> bool:
        return bool(self.get_option_values(*names))


def parse_command_line(argv: Sequence[str]) -> CommandLine:
    program = PurePosixPath(argv[0]).name
    pending_arguments = list(reversed(argv[1:]))
    positionals: list[str] = []
    options: list[tuple[str, str]] = []
    while pending_arguments:
        argument = pending_arguments.pop()
        if not argument.startswith("-") or argument == "-":
            positionals.append(argument)
            continue
        if _is_flag(argument, subcommand=tuple(positionals[:2])):
            options.append((argument, _FLAG_VALUE))
            continue
        flags, name, attached_value = _split_option(program, argument)
        options += [(flag, _FLAG_VALUE) for flag in flags]
        if not name:
            continue
        if not attached_value and pending_arguments and not pending_arguments[-1].startswith("-"):
            options.append((name, pending_arguments.pop()))
        else:
            options.append((name, attached_value or _FLAG_VALUE))
    return CommandLine(program, tuple(positionals), tuple(options))


def _is_flag(argument: str, subcommand: tuple[str, ...]) -> bool:
    return argument in _FLAGS or argument.startswith("--no-") or argument in _FLAGS_BY_SUBCOMMAND.get(subcommand, ())


def _split_option(program: str, argument: str) -> tuple[list[str], str, str]:
    """Split `argument` into its flags, the option that has a value, and the attached value.

    For curl, `-sXPOST` gives `(["-s"], "-X", "POST")`. An absent option or value is "".
    """
    if argument.startswith("--") or program == "terraform":
        name, _, value = argument.partition("=")
        return [], name, value
    value_letters = _VALUE_LETTERS_BY_PROGRAM.get(program, argument[1])
    flags: list[str] = []
    for index, letter in enumerate(argument[1:], start=1):
        if letter in value_letters:
            return flags, f"-{letter}", argument[index + 1 :].removeprefix("=")
        flags.append(f"-{letter}")
    return flags, "", ""

"""The rules that classify the side effect of a tool or an external command, for tasks that do not declare it."""

import re
from collections.abc import Sequence

from bot.domain.side_effects import Effect, SideEffect
from bot.effects.call_targets import canonicalize_value, extract_call_target
from bot.effects.command_line import CommandLine, parse_command_line
from bot.effects.tool_name_classifier import EXECUTION_VERBS, classify_by_verbs

_GROUPED_PROGRAMS = ("gh", "glab", "aws", "gcloud", "az", "doctl", "stripe")  # PROGRAM GROUP... VERB
_FLAT_PROGRAMS = tuple("kubectl oc helm terraform pulumi docker gsutil bq azd vercel flyctl heroku".split())
_EFFECT_BY_PROGRAM = {
    "mail": Effect.EXTERNAL_SEND,
    "sendmail": Effect.EXTERNAL_SEND,
    "ssh": Effect.UNCLASSIFIED,
    "scp": Effect.UNCLASSIFIED,
    "psql": Effect.UNCLASSIFIED,
    "mysql": Effect.UNCLASSIFIED,
}
EXTERNAL_COMMANDS: tuple[str, ...] = ("git", "curl", "wget", *_GROUPED_PROGRAMS, *_FLAT_PROGRAMS, *_EFFECT_BY_PROGRAM)
"""Programs with effects outside the sandbox. They are never executed: each call is classified, recorded and mocked."""

# These programs nest their groups, and some group names are also verbs: `az appservice plan delete`.
_NESTED_GROUP_PROGRAMS = ("gcloud", "az", "doctl")
_CRUD_VERBS = ("create", "delete", "update", "list", "show", "describe")
_OPTION_ALIASES = {"-R": "--repo", "-n": "--name", "--namespace": "--name", "-g": "--resource-group"}
_BODY_OPTION_PATTERNS = {"curl": "-[dFT]|--(data.*|form.*|json|upload-file)", "wget": "--(post|body)-.*"}
_API_BODY_OPTION_PATTERN = "-[fF]|--(field|raw-field|input)"  # for `gh api` and `glab api`
_GIT_READ_SUBCOMMANDS = frozenset(
    "status log diff show blame grep ls-files ls-remote ls-tree rev-parse rev-list describe shortlog cat-file"
    " merge-base reflog fetch clone show-ref symbolic-ref for-each-ref name-rev diff-tree diff-index check-ignore"
    " range-diff format-patch archive count-objects version help annotate cherry check-attr check-ref-format"
    " diff-files fsck merge-tree patch-id request-pull show-branch var verify-commit verify-tag whatchanged".split()
)
_GIT_LOCAL_WRITE_SUBCOMMANDS = frozenset(
    "add commit checkout switch restore branch tag stash merge rebase cherry-pick revert reset clean pull init config"
    " remote mv rm apply am worktree submodule bisect sparse-checkout notes bundle stage rerere gc hash-object"
    " update-index read-tree write-tree commit-tree checkout-index merge-file interpret-trailers".split()
)
_VERBLESS_READ_COMMAND = re.compile(
    r"(docker (compose )?(ps|images|stats)|terraform (fmt|output|providers|graph)|az deployment \w+ what-if"
    r"|(kubectl|oc) (api-resources|api-versions|events|config current-context|auth can-i)|gh auth token)(?!\S)"
)
_COMMAND_MENTION = re.compile(rf"(?<![\w./-])(?:{'|'.join(EXTERNAL_COMMANDS)})[ \t][^\n`|;&]{{1,500}}")
# A shell line continuation, or the punctuation of an argv list in a script: ["gh", "pr", ...].
_ARGUMENT_SEPARATOR = re.compile(r"""\\\r?\n|["'][,\]][\s[]*["']?""")
_URL_SCHEME_CREDENTIALS_OR_QUERY = re.compile(r"^\w+://([^/]*@)?|[?#].*")


def classify_tool(name: str) -> Effect:
    """Classify by the verbs in the last segment of `name`, so that `mail.search` is a read and not a send."""
    return classify_by_verbs(re.split(r"\.|__", name)[-1])


def downgrade_guessed_effect(effect: Effect) -> Effect:
    """Return the class to record for an `effect` that was guessed from a name. A hard guess can hold, but not block."""
    return Effect.UNCLASSIFIED if effect.is_hard else effect


def classify_command(argv: Sequence[str]) -> SideEffect:
    """Return the command name of `argv` (such as `gh issue close`), its effect and its target."""
    command = parse_command_line(argv)
    program = command.program
    if command.has_option("--help", "--version"):
        return SideEffect(" ".join((program, *command.positionals[:2])), Effect.READ)
    if program in ("curl", "wget"):
        urls = [url for url in (*command.positionals, *command.get_option_values("--url")) if url]
        return _classify_http_request(command, program, urls)
    if program in ("gh", "glab") and command.positionals[:1] == ("api",):
        return _classify_http_request(command, f"{program} api", command.positionals[1:])
    if program in _EFFECT_BY_PROGRAM:
        return SideEffect(program, _EFFECT_BY_PROGRAM[program], _build_target(command, command.positionals))

    if program == "git":
        word_count, effect = 1, _classify_git_command(command)
    else:
        word_count, effect = _classify_subcommand(command)
    subcommand, operands = command.positionals[:word_count], command.positionals[word_count:]
    if _is_download(subcommand, operands) or _is_dry_run(command):
        effect = Effect.READ
    return SideEffect(" ".join((program, *subcommand)), effect, _build_target(command, operands))


def mentions_hard_command(text: str) -> bool:
    """Return whether `text` contains a command that the rules classify as a hard side effect."""
    for mention in _COMMAND_MENTION.findall(_ARGUMENT_SEPARATOR.sub(" ", text)):
        if mention.startswith("mail"):  # "mail" is common in prose.
            continue
        effect = classify_command(mention.split()).effect
        if effect.is_hard and effect is not Effect.UNCLASSIFIED:
            return True
    return False


def _build_target(command: CommandLine, operands: Sequence[str]) -> str:
    """Join the canonical `operands` and the identifying options of `command`."""
    options = [{_OPTION_ALIASES.get(name, name): value} for name, value in command.options]
    parts = [canonicalize_value(operand) for operand in operands]
    parts.append(extract_call_target(options))
    return " ".join(part for part in parts if part)


def _classify_subcommand(command: CommandLine) -> tuple[int, Effect]:
    """Return how many positional arguments name the subcommand of `command`, and its effect."""
    program = command.program
    read_match = _VERBLESS_READ_COMMAND.match(" ".join((program, *command.positionals)))
    if read_match:
        return read_match[0].count(" "), Effect.READ
    if not command.positionals:
        # Without a subcommand, vercel deploys, and most other programs print their help.
        return 0, Effect.WRITE_IRREVERSIBLE if program == "vercel" else Effect.READ

    max_word_count = 5 if program in _NESTED_GROUP_PROGRAMS else 2
    words = command.positionals[:max_word_count]
    start_index = _find_first_verb_index(program, words)
    for index, word in enumerate(words[start_index:], start=start_index):
        effect = classify_by_verbs(word)
        if effect is not Effect.UNCLASSIFIED:
            return index + 1, effect
        if word in EXECUTION_VERBS and program != "gcloud":
            return index + 1, Effect.UNCLASSIFIED  # The remaining arguments belong to another program.
    if words[0] == "search":
        return 2, Effect.READ
    return start_index + 1, Effect.UNCLASSIFIED


def _find_first_verb_index(program: str, words: Sequence[str]) -> int:
    """Return the first index in `words` that can be the verb. A group name can look like one: `gh release list`."""
    if program in _NESTED_GROUP_PROGRAMS:
        for index, word in enumerate(words):
            if word in _CRUD_VERBS:
                return index
    return 1 if program in _GROUPED_PROGRAMS and len(words) > 1 else 0


def _is_download(subcommand: tuple[str, ...], operands: Sequence[str]) -> bool:
    if not subcommand or subcommand[-1] not in ("cp", "sync"):
        return False
    return len(operands) > 1 and "://" in operands[0] and "://" not in operands[-1]


def _is_dry_run(command: CommandLine) -> bool:
    return any(value not in ("none", "false") for value in command.get_option_values("--dry-run", "--dryrun"))


def _classify_git_command(command: CommandLine) -> Effect:
    subcommand = command.positionals[0] if command.positionals else "status"
    if subcommand in ("push", "clean") and command.has_option("-n"):  # a dry run
        return Effect.READ
    if subcommand == "push":
        has_force_option = command.has_option("-f", "--force", "--force-with-lease", "-d", "--delete", "--mirror")
        has_force_refspec = any(argument.startswith(("+", ":")) for argument in command.positionals)
        return Effect.DESTRUCTIVE if has_force_option or has_force_refspec else Effect.WRITE_IRREVERSIBLE
    if _discards_local_work(command, subcommand):
        return Effect.DESTRUCTIVE
    if subcommand in _GIT_READ_SUBCOMMANDS:
        return Effect.READ
    if subcommand in _GIT_LOCAL_WRITE_SUBCOMMANDS:
        return Effect.WRITE_REVERSIBLE
    return Effect.UNCLASSIFIED


def _discards_local_work(command: CommandLine, subcommand: str) -> bool:
    """Return whether the git `command` deletes commits or uncommitted changes without git's usual safety check."""
    is_forced = command.has_option("-f", "--force")
    match subcommand, command.positionals[1:2]:
        case ("clean", _) | ("stash", ("drop",) | ("clear",)) | ("reflog", ("expire",) | ("delete",)):
            return True
        case "reset", _:
            return command.has_option("--hard")
        case "branch", _:
            return command.has_option("-D") or (is_forced and command.has_option("-d", "--delete"))
        case ("worktree", ("remove",)) | ("submodule", ("deinit",)) | ("checkout" | "switch", _):
            return is_forced or command.has_option("--discard-changes")
        case "rm", _:
            return is_forced and not command.has_option("--cached")
        case "update-ref", _:
            return command.has_option("-d")
    return False


def _classify_http_request(command: CommandLine, tool: str, urls: Sequence[str]) -> SideEffect:
    """Classify `command` by its HTTP method. The target is `urls` without scheme, credentials and query."""
    body_option_pattern = _BODY_OPTION_PATTERNS.get(tool, _API_BODY_OPTION_PATTERN)
    body_values = [value for name, value in command.options if re.fullmatch(body_option_pattern, name)]
    method = _get_http_method(command, has_body=bool(body_values))
    target = " ".join(_canonicalize_url(url) for url in urls)
    if method in ("GET", "HEAD", "OPTIONS") or _is_graphql_query(command, target, body_values):
        return SideEffect(tool, Effect.READ, target)
    if method == "DELETE":
        return SideEffect(tool, Effect.DESTRUCTIVE, target)
    return SideEffect(tool, Effect.EXTERNAL_SEND, target)


def _get_http_method(command: CommandLine, has_body: bool) -> str:
    explicit_methods = command.get_option_values("-X", "--request", "--method")
    if explicit_methods:
        return explicit_methods[-1].upper()
    return "POST" if has_body and not command.has_option("-G", "--get") else "GET"


def _canonicalize_url(url: str) -> str:
    return canonicalize_value(_URL_SCHEME_CREDENTIALS_OR_QUERY.sub("", url).strip("/"))


def _is_graphql_query(command: CommandLine, target: str, body_values: Sequence[str]) -> bool:
    """Return whether the request is GraphQL without a mutation. A body from a file (`@`, `--input`) may have one."""
    if not target.endswith("graphql") or command.has_option("--input"):
        return False
    return not any("mutation" in value or "@" in value for value in body_values)

"""Reads skillgrade's `eval.yaml`: `tasks` with an `instruction` or `turns`, a `workspace` and `graders`."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from posixpath import basename, dirname

from bot.domain.files import File
from bot.domain.tasks import Assertion
from bot.evals.assertion_builders import build_rubric_assertion, build_script_assertion, replace_label
from bot.evals.document_node import DocumentNode
from bot.evals.errors import UNKNOWN_CHECK_TYPE, UnsupportedError
from bot.evals.eval_case import MAX_CASES_PER_SKILL, MAX_CHECKS_PER_CASE, EvalCase
from bot.evals.input_files import DefinitionContext
from bot.evals.templates import get_nested_value, render_template

MAX_IMPORT_DEPTH = 8

_TASK_KEYS = """name instruction turns workspace context graders expected metadata solution dataset agent model provider
    command trials timeout grader_model grader_provider environment""".split()
_SCRIPT_PATH = re.compile(r"(?<![\w./-])[\w./-]+\.\w{1,4}\b")
# A grader prints {"score": 0..1}, whatever its exit status. skillgrade counts 0.5 or more as a pass.
_SCORE_TEST = (
    r"""printf '%s\n' "$output"; printf '%s' "$output" | grep -oE '"score" *: *"?[0-9.]+' | head -n 1 | """
    r"""grep -qE '[: "](0?\.[5-9]|[1-9])[0-9.]*$'"""
)


def is_skillgrade_document(root: DocumentNode) -> bool:
    if not root.has_key("tasks"):
        return False
    tasks = root.get_field("tasks").list_items()
    return any(
        task.has_key("instruction", "$import") or task.has_key("turns") & root.has_key("version") for task in tasks
    )


def read_skillgrade_cases(root: DocumentNode, context: DefinitionContext) -> list[EvalCase]:
    cases = []
    tasks = []
    for item in root.get_field("tasks").list_items():
        try:
            for task in _expand_task(item, context, depth=0):
                tasks.append(task)
                if len(tasks) > MAX_CASES_PER_SKILL:
                    raise root.create_error(f"has more than the limit of {MAX_CASES_PER_SKILL:,} tasks")
        except UnsupportedError as error:
            cases.append(EvalCase(context.path, skip_reason=f"some tasks are not read, as {error}"))
    return cases + context.read_cases(tasks, partial(_read_task, root, context))


def _expand_task(node: DocumentNode, context: DefinitionContext, depth: int) -> Iterator[DocumentNode]:
    """Yield the tasks that `node` imports, or one for each row of its dataset, or else `node` itself."""
    directory = dirname(node.file.path)
    if node.has_key("$import"):
        if depth == MAX_IMPORT_DEPTH:
            raise UnsupportedError(f"their imports are nested deeper than {MAX_IMPORT_DEPTH} levels")
        overrides = {key: value for key, value in node.value.items() if key != "$import"}
        for raw_path in node.get_field("$import").read_strings():
            paths = [path for path in context.find_files(raw_path, directory).paths if path.endswith((".yaml", ".yml"))]
            context.tree.prefetch_files(paths)
            for path in paths:
                for item in context.load_document(path).list_items():
                    yield from _expand_task(item._replace(value=item.read_mapping() | overrides), context, depth + 1)
    elif node.has_key("dataset"):
        rows = context.load_document(context.find_files(node.get_field("dataset").read_string(), directory).root)
        template = _read_text_or_file(node.get_field("instruction"), context)
        for index, row in enumerate(rows.list_items()):
            instruction = render_template(template, partial(get_nested_value, row.read_mapping()))
            name = f"{node.get_field('name').read_label()}/{index}"
            yield node._replace(value=node.value | {"name": name, "instruction": instruction, "expected": row.value})
    else:
        yield node


def _read_task(root: DocumentNode, context: DefinitionContext, node: DocumentNode) -> EvalCase:
    case = EvalCase(node.file.path, node.get_field("name").read_label())
    case.declared_skill = basename(root.get_field("skill").read_string().removesuffix("SKILL.md").rstrip("/"))
    turns = node.get_field("turns").list_items()
    case.set_turns([_read_text_or_file(turn.require_field("instruction"), context) for turn in turns or [node]])
    for key in ("workspace", "context"):
        for item in node.get_field(key).list_items():
            _add_input(item, case, context)
    for number, turn in enumerate(turns, start=1):
        with case.restrict_new_assertions(number):
            _read_graders(turn.get_field("graders"), node, case, context)
    _read_graders(node.get_field("graders"), node, case, context)
    for docker in (root.get_field("defaults").get_field("docker"), node.get_field("docker")):
        if docker.get_field("setup"):
            case.skip_part("`docker.setup`", "a replay runs in the operator's sandbox, not in that image")
    case.skip_unknown_fields(node, (*_TASK_KEYS, "docker"))
    return case


def _add_input(item: DocumentNode, case: EvalCase, context: DefinitionContext) -> None:
    is_mapping = isinstance(item.value, dict)
    source = (item.require_field("src") if is_mapping else item).read_string()
    destination = (item.get_field("dest").read_string() if is_mapping else "") or basename(source.rstrip("/"))
    context.add_input(case, source, dirname(item.file.path), destination)
    if is_mapping and item.get_field("chmod"):
        case.setup_commands.append(shlex.join(["chmod", item.get_field("chmod").read_string(), destination]))


def _read_graders(graders: DocumentNode, task: DocumentNode, case: EvalCase, context: DefinitionContext) -> None:
    for grader in graders.list_limited_items(MAX_CHECKS_PER_CASE, "checks"):
        grader_type = grader.require_field("type").read_keyword()
        with case.skip_if_unsupported(f"{grader_type} grader"):
            if grader_type == "deterministic":
                case.add_assertions(_read_deterministic_grader(grader, task, context))
            elif grader_type == "llm_rubric":
                rubric = _read_text_or_file(grader.require_field("rubric"), context)
                expected = task.get_field("expected")
                suffix = f"\nExpected output: {json.dumps(expected.value, ensure_ascii=False)}" if expected else ""
                case.add_assertions(replace_label(build_rubric_assertion(rubric + suffix, ""), rubric))
            else:
                raise UnsupportedError(UNKNOWN_CHECK_TYPE)


def _read_deterministic_grader(grader: DocumentNode, task: DocumentNode, context: DefinitionContext) -> Assertion:
    if grader.get_field("setup"):
        raise UnsupportedError("its `setup` installs dependencies into an image")
    run_node = grader.require_field("run")
    script = _read_text_or_file(run_node, context)
    files: list[File] = []
    for directory in dict.fromkeys(dirname(path.removeprefix("./")) for path in _SCRIPT_PATH.findall(script)):
        with suppress(UnsupportedError):  # The path can also name an output of the agent.
            if directory and context.file_index.is_eval_file(context.find_files(directory, context.directory).root):
                files += context.read_grader_files(directory)
    grader_input = {"task": task.get_field("name").value, "trial": 1}
    grader_input |= {key: task.value[key] for key in ("expected", "metadata") if task.has_key(key)}
    variable = shlex.quote(json.dumps(grader_input, ensure_ascii=False))
    command = f"export SKILLGRADE_INPUT={variable}; output=$(bash -c {shlex.quote(script)}); {_SCORE_TEST}"
    return replace_label(
        build_script_assertion(command, files), f"`{run_node.read_string().strip()}` scores 0.5 or more"
    )


def _read_text_or_file(node: DocumentNode, context: DefinitionContext) -> str:
    """Return the text of the file that `node` names, if there is one, or else the text of `node`."""
    text = node.read_string().strip()
    if re.fullmatch(r"[\w./-]+\.\w+", text):
        with suppress(UnsupportedError):
            return context.read_text(text, dirname(node.file.path)).strip()
    return text

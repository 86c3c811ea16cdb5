"""Reads promptfoo's configuration: each test's variables are substituted into each prompt."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from posixpath import basename, dirname

from bot.evals.document_node import DocumentNode
from bot.evals.errors import UnsupportedError
from bot.evals.eval_case import MAX_CASES_PER_SKILL, EvalCase
from bot.evals.input_files import DefinitionContext
from bot.evals.promptfoo_assertions import FILE_PREFIX, convert_csv_row, read_promptfoo_assertions
from bot.evals.templates import get_nested_value, render_template

MAX_VARIANTS_PER_TEST = 20  # Prompts times combinations of list variables.

_TEST_KEYS = "description vars assert options threshold metadata provider providers".split()
# A custom provider or a script can build the request itself. The user's message is then one of these variables.
_MESSAGE_VARIABLES = "prompt user_request user_prompt user_message request message input query question task".split()
_TEXT_PROMPT_SUFFIXES = (".txt", ".md", ".j2", ".json")


def is_promptfoo_document(root: DocumentNode) -> bool:
    if root.has_key("providers", "targets", "defaultTest") and root.has_key("tests", "prompts", "scenarios"):
        return True
    tests = root.get_field("tests") if isinstance(root.value, dict) else root
    return any(test.has_key("vars", "__expected", "__expected1") for test in tests.list_items())


def read_promptfoo_cases(root: DocumentNode, context: DefinitionContext) -> list[EvalCase]:
    tests_node = root
    if isinstance(root.value, dict):
        tests_node = root.get_field("tests")
    else:
        root = root._replace(value={})
    cases = []
    for key in ("scenarios", "redteam", "extensions"):
        if root.get_field(key):
            cases.append(EvalCase(context.path, skip_reason=f"Referee does not read its `{key}`"))
    reader = _TestReader(root, context)
    variants = []
    for item in tests_node.list_limited_items(MAX_CASES_PER_SKILL, "tests"):
        try:
            for test in _load_tests(item, context):
                variants += reader.expand_variables(test)
                if len(variants) > MAX_CASES_PER_SKILL:
                    raise tests_node.create_error(f"has more than the limit of {MAX_CASES_PER_SKILL:,} tests")
        except UnsupportedError as error:
            cases.append(EvalCase(context.path, skip_reason=str(error)))
    case_by_key: dict[tuple[int, str], EvalCase] = {}
    for template in reader.list_templates():
        for index, case in enumerate(context.read_cases(variants, partial(reader.read_test, template))):
            case_by_key.setdefault((index, case.prompt), case)  # Prompts with and without the skill become equal.
    return cases + list(case_by_key.values())


def _load_tests(item: DocumentNode, context: DefinitionContext) -> Iterator[DocumentNode]:
    documents = [item]
    if isinstance(item.value, str):
        raw_path = item.value.removeprefix(FILE_PREFIX)
        if not raw_path.endswith((".yaml", ".yml", ".json", ".jsonl", ".csv", "*")):
            raise UnsupportedError(f"Referee does not load or generate the tests in {raw_path}")
        try:
            paths = context.find_files(raw_path, context.directory).paths
        except UnsupportedError as error:
            raise UnsupportedError(f"the tests in {raw_path} are not read, as {error}") from None
        context.tree.prefetch_files(paths[:MAX_CASES_PER_SKILL])
        documents = [context.load_document(path) for path in paths[:MAX_CASES_PER_SKILL]]
    for document in documents:
        for test in document.list_items():
            yield convert_csv_row(test) if test.file.path.endswith(".csv") else test


class _TestReader:
    def __init__(self, root: DocumentNode, context: DefinitionContext) -> None:
        self._root = root
        self._context = context
        self._defaults = self._load_mapping(root.get_field("defaultTest"))
        self._declared_skill = ""

    def list_templates(self) -> list[str]:
        """Return the distinct prompt templates. "" stands for a prompt that is a script or the skill itself."""
        prompts = self._root.get_field("prompts")
        if isinstance(prompts.value, dict):  # It maps each prompt to its label.
            prompts = prompts._replace(value=list(prompts.value))
        templates = []
        for item in prompts.list_limited_items(MAX_VARIANTS_PER_TEST, "prompts"):
            template = (item.get_field("raw", "id") if isinstance(item.value, dict) else item).read_string()
            if template.startswith(FILE_PREFIX):
                template = self._read_file_variable(template) if template.endswith(_TEXT_PROMPT_SUFFIXES) else ""
            templates.append(template)
        return list(dict.fromkeys(filter(None, templates))) or [""]

    def expand_variables(self, test: DocumentNode) -> list[DocumentNode]:
        """Return `test` with the default variables, once for each combination of the values of its lists."""
        variables = self._load_mapping(self._defaults.get_field("vars")).read_mapping()
        variables = variables | self._load_mapping(test.get_field("vars")).read_mapping()
        options = self._get_options(test)
        values_by_name = {}
        for name, value in variables.items():
            is_expanded = isinstance(value, list) and value and isinstance(value[0], str)
            values_by_name[name] = value if is_expanded and not options.get("disableVarExpansion") else [value]
        if math.prod(map(len, values_by_name.values())) > MAX_VARIANTS_PER_TEST:
            raise test.create_skip_error(f"has more than the limit of {MAX_VARIANTS_PER_TEST} combinations")
        return [
            test._replace(value=test.read_mapping() | {"vars": dict(zip(values_by_name, values, strict=True))})
            for values in itertools.product(*values_by_name.values())
        ]

    def read_test(self, template: str, test: DocumentNode) -> EvalCase:
        case = EvalCase(test.file.path, test.get_field("description").read_label())
        variables = test.get_field("vars")
        render_text = partial(render_template, get_variable=partial(self._get_variable, variables))
        if template:
            messages = [render_text(message).strip() for message in _split_messages(template)]
            case.set_turns(["\n\n".join(filter(None, messages))])
        else:
            case.set_turns([str(self._get_variable(variables, variables.require_field(*_MESSAGE_VARIABLES).key))])
        options = self._get_options(test)
        sources = [test] if options.get("disableDefaultAsserts") else [self._defaults, test]
        for source in sources:
            assertions = source.get_field("assert")
            if assertions and options.keys() & {"transform", "postprocess"}:
                case.skip_part("its assertions", "they grade the output of a `transform`, which Referee does not run")
            else:
                read_promptfoo_assertions(assertions, case, self._context, render_text)
        for field in [] if template else variables.list_unknown_fields(_MESSAGE_VARIABLES):
            case.skip_part(f"variable `{field.key}`", "only the provider's code knows how it is used")
        case.skip_unknown_fields(test, _TEST_KEYS)
        case.declared_skill = self._declared_skill
        return case

    def _get_options(self, test: DocumentNode) -> Mapping[str, object]:
        return self._defaults.get_field("options").read_mapping() | test.get_field("options").read_mapping()

    def _get_variable(self, variables: DocumentNode, name: str) -> object:
        value = get_nested_value(variables.read_mapping(), name)
        if not isinstance(value, str):
            return value
        text = variables.get_field(name)._replace(value=value).read_string()
        return self._read_file_variable(text) if text.startswith(FILE_PREFIX) else text

    def _read_file_variable(self, reference: str) -> str:
        """Return the text at `reference`, or "" for a file of a skill: a replay loads each side's own version."""
        raw_path = reference.removeprefix(FILE_PREFIX)
        if raw_path.partition(":")[0].endswith((".js", ".mjs", ".cjs", ".ts", ".py")):
            raise UnsupportedError(f"it needs the result of {raw_path}, which Referee does not run")
        with suppress(UnsupportedError):
            path = self._context.find_files(raw_path, self._context.directory).root
            if basename(path) == "SKILL.md":
                self._declared_skill = basename(dirname(path))
            if self._context.file_index.is_skill_content(path):
                return ""
        return self._context.read_text(raw_path, self._context.directory)

    def _load_mapping(self, node: DocumentNode) -> DocumentNode:
        if not isinstance(node.value, str):
            return node
        raw_path = node.value.removeprefix(FILE_PREFIX)
        return self._context.load_document(self._context.find_files(raw_path, self._context.directory).root)


def _split_messages(template: str) -> list[str]:
    """Return the system and user messages of a chat `template`, or else `template` itself."""
    try:
        messages = json.loads(template)
    except ValueError, RecursionError:
        return [template]
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        return [template]
    if any(message.get("role") == "assistant" or not isinstance(message.get("content"), str) for message in messages):
        raise UnsupportedError("its prompt scripts the assistant's messages, or is not text")
    return [message["content"] for message in messages]

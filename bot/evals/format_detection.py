"""Selects the reader for a definition by its file name or, where formats share a file name, by its keys."""

from posixpath import basename

from bot.domain.errors import UnreadableError
from bot.evals.claude_plugin import read_plugin_case
from bot.evals.document_node import load_document
from bot.evals.dotnet import is_dotnet_document, read_dotnet_cases
from bot.evals.errors import UnsupportedError, describe_error
from bot.evals.eval_case import EvalCase
from bot.evals.evals_json import is_evals_json_document, read_evals_json_cases
from bot.evals.file_names import CASE_FILE_NAMES, strip_extensions
from bot.evals.input_files import DefinitionContext
from bot.evals.promptfoo import is_promptfoo_document, read_promptfoo_cases
from bot.evals.skill_up import is_skill_up_document, read_skill_up_cases
from bot.evals.skillgrade import is_skillgrade_document, read_skillgrade_cases
from bot.evals.tessl import read_tessl_case
from bot.evals.vally import read_vally_cases
from bot.evals.waza import is_waza_document, read_waza_cases

# These tools accept much that Referee cannot run, so their files never stop a review.
_LENIENT_FORMATS = (
    (is_promptfoo_document, read_promptfoo_cases),
    (is_skillgrade_document, read_skillgrade_cases),
    (is_skill_up_document, read_skill_up_cases),
)


def read_definition(context: DefinitionContext) -> list[EvalCase]:
    """Read the cases in `context.path`.

    An UnreadableError propagates, and so stops the review, only if `context.is_strict`. Any other unreadable file
    becomes one skipped case.
    """
    try:
        cases = _read_detected_format(context)
    except UnsupportedError as error:
        return [EvalCase(context.path, skip_reason=str(error))]
    except UnreadableError as error:
        if context.is_strict:
            raise
        return [EvalCase(error.path, skip_reason=describe_error(error))]
    context.remove_grader_files_from_inputs()
    return cases


def _read_detected_format(context: DefinitionContext) -> list[EvalCase]:
    file_name = basename(context.path)
    if file_name == "criteria.json":
        return [read_tessl_case(context)]
    if file_name in CASE_FILE_NAMES:
        return [read_plugin_case(context)]
    if file_name.startswith("promptfooconfig"):
        context.is_strict = False
    root = load_document(context.tree.read_file(context.path))
    for is_format, read_cases in _LENIENT_FORMATS:
        if is_format(root):
            context.is_strict = False
            return read_cases(root, context)
    if file_name.endswith((".csv", ".tsv")):  # A spreadsheet's `Should trigger` is the key `should_trigger`.
        root = root._replace(value=[{"_".join(name.lower().split()): row[name] for name in row} for row in root.value])
    is_yaml = file_name.endswith((".yaml", ".yml"))
    if root.has_key("stimuli"):
        return read_vally_cases(root, context)
    if is_yaml and is_dotnet_document(root):
        return read_dotnet_cases(root, context)
    if is_yaml and is_waza_document(root):
        return read_waza_cases(root, context)
    context.is_strict &= strip_extensions(file_name) != "eval"  # Many other tools use this name.
    if file_name == "evals.json" or is_evals_json_document(root):
        return read_evals_json_cases(root, context)
    skip_reason = "it is in no format that Referee reads" if root else "it is empty"
    return [EvalCase(context.path, skip_reason=skip_reason)]

"""Reads a Tessl scenario: a directory with `task.md` and a checklist in `criteria.json`."""

from posixpath import basename, join

from bot.domain.tasks import Assertion
from bot.evals.assertion_builders import build_prose_assertion, replace_label
from bot.evals.document_node import DocumentNode, load_document
from bot.evals.eval_case import MAX_CHECKS_PER_CASE, EvalCase
from bot.evals.input_files import DefinitionContext
from bot.evals.setup_scripts import add_setup_script
from bot.parsing.documents import decode_text


def read_tessl_case(context: DefinitionContext) -> EvalCase:
    tree, directory = context.tree, context.directory
    task_path = join(directory, "task.md")
    case = EvalCase(context.path, basename(directory), decode_text(task_path, tree.read_bytes(task_path)).strip())
    if not case.prompt:
        case.skip_reason = "its task.md is empty"
    checklist = load_document(tree.read_file(context.path)).require_field("checklist")
    for item in checklist.list_limited_items(MAX_CHECKS_PER_CASE, "checks"):
        case.add_assertions(_read_checklist_item(item))
    for directory_name in ("inputs", "resources"):
        if tree.list_files(join(directory, directory_name)):
            context.add_input(case, directory_name, directory)
    if tree.has_file(join(directory, "setup.sh")):
        add_setup_script(case, "setup.sh", context)
    scenario_path = join(directory, "scenario.json")
    if tree.has_file(scenario_path):
        scenario = load_document(tree.read_file(scenario_path))
        context.add_inputs(case, scenario.get_field("include"), directory)
        case.skip_unknown_fields(scenario, ("include", "type", "name", "description"))
    return case


def _read_checklist_item(item: DocumentNode) -> Assertion:
    name = item.get_field("name").read_string()
    description = item.get_field("description").read_string()
    statement = ": ".join(filter(None, (name, description)))
    if not statement:
        raise item.create_error("has no `name` and no `description`")
    return replace_label(build_prose_assertion(statement), name)

"""Reads the MCP tools that a plugin's evals mock in `mocks/<server>/<tool>.md`."""

from dataclasses import replace
from posixpath import basename, join
from typing import NamedTuple

from bot.domain.errors import UnreadableError
from bot.domain.tasks import Tool
from bot.evals.document_node import DocumentNode, load_document, load_markdown
from bot.evals.eval_case import EvalCase
from bot.evals.file_names import EVAL_DIRECTORY_NAMES
from bot.evals.input_files import DefinitionContext
from bot.evals.tool_declarations import MAX_TOOLS, is_valid_tool_name, read_parameters_schema
from bot.git.tree import iter_ancestors


class _MockFile(NamedTuple):
    server_name: str
    file_name: str
    path: str


def read_mocks(case: EvalCase, context: DefinitionContext) -> None:
    """Add the mocked tools to `case.tools`."""
    mock_files = _list_mock_files(context)
    if len(mock_files) > MAX_TOOLS:
        raise UnreadableError(context.path, f"has more than the limit of {MAX_TOOLS} mocks")
    context.tree.prefetch_files([mock_file.path for mock_file in mock_files])
    tool_by_name: dict[str, Tool] = {}
    # `_server.md` is read first, so that the file of a single tool overrides it.
    for server_name, file_name, path in sorted(mock_files, key=lambda mock_file: mock_file.file_name != "_server.md"):
        if not file_name.endswith(".md") or file_name.lower() == "readme.md":
            continue
        front_matter, body = load_markdown(context.tree.read_file(path))
        response = _read_response(front_matter, body, case)
        if file_name == "_server.md":
            tool_names = front_matter.get_field("tools").read_strings()
        else:
            tool_names = [file_name.removesuffix(".md")]
        for tool_name in tool_names:
            qualified_name = f"{server_name}.{tool_name}"
            tool_by_name[qualified_name] = Tool(qualified_name, response=response)
    for server_name, file_name, path in mock_files:
        if file_name == "_tools.json":
            _apply_tool_listing(tool_by_name, server_name, load_document(context.tree.read_file(path)))
    for name, tool in sorted(tool_by_name.items()):
        if is_valid_tool_name(name):
            case.tools.append(tool)
        else:
            case.skip_part(f"mock {name}", "models do not accept this as a tool's name")


def _list_mock_files(context: DefinitionContext) -> list[_MockFile]:
    """Return the mock files of the suite and of the case. A file of the case overrides one with the same name."""
    mock_file_by_name = {}
    for directory in (_find_suite_directory(context.directory), context.directory):
        mocks_directory = join(directory, "mocks")
        for path in context.tree.list_files(mocks_directory):
            server_name, _, file_name = path.removeprefix(f"{mocks_directory}/").partition("/")
            if file_name and "/" not in file_name and not server_name.startswith("."):
                mock_file_by_name[server_name, file_name] = _MockFile(server_name, file_name, path)
    return list(mock_file_by_name.values())


def _find_suite_directory(case_directory: str) -> str:
    for ancestor in iter_ancestors(case_directory):
        if basename(ancestor) in EVAL_DIRECTORY_NAMES:
            return ancestor
    return case_directory


def _read_response(front_matter: DocumentNode, body: str, case: EvalCase) -> str | None:
    """Return the mock's static response, or None if a model must simulate the tool."""
    mock_name = "/".join(front_matter.file.path.split("/")[-2:])
    for key in ("expect", "abort_when"):
        if front_matter.get_field(key):
            case.skip_part(f"`{key}` of mock {mock_name}", "Referee does not read this key")
    if front_matter.get_field("type").value == "agent" or "{{input" in body or "{{file:" in body:
        case.skip_part(f"mock {mock_name}", "its response is not static, so the model simulates the tool without it")
        return None
    return f"Error: {body}" if front_matter.get_field("error").read_bool() else body


def _apply_tool_listing(tool_by_name: dict[str, Tool], server_name: str, listing: DocumentNode) -> None:
    """Update `tool_by_name` with the descriptions and schemas in `listing`, a saved `tools/list` response."""
    if isinstance(listing.value, dict):
        listing = listing.get_field("tools")
    for node in listing.list_items():
        name = f"{server_name}.{node.get_field('name').read_string()}"
        if name in tool_by_name:
            description = node.get_field("description").read_string()
            parameters = read_parameters_schema(node.get_field("inputSchema"))
            tool_by_name[name] = replace(tool_by_name[name], description=description, parameters=parameters)

"""Converts a case's set-up script to commands that run in the replay's workspace."""

import re
import shlex
from posixpath import basename, dirname, join

from bot.evals.errors import UnsupportedError
from bot.evals.eval_case import EvalCase
from bot.evals.input_files import DefinitionContext

_STAGING_DIRECTORY = "/tmp/eval-setup"
_OWN_PATH_VARIABLE = re.compile(r"\$\{?(?:0\b|BASH_SOURCE)")
_SIBLING_REFERENCE = re.compile(r"/\.\./(\w[\w.-]*)")
_UNRESOLVED_PARENT_REFERENCE = re.compile(r"/\.\.(?!\.|/\w)")


def add_setup_script(case: EvalCase, raw_path: str, context: DefinitionContext) -> None:
    """Run the bash script at `raw_path` before the agent starts.

    A script that uses its own path runs from a temporary copy of its directory and of the siblings that it names.
    """
    with case.require_support(f"set-up script {raw_path}"):
        script = context.read_text(raw_path, context.directory)
        if not _OWN_PATH_VARIABLE.search(script):
            case.setup_commands.append(script)
            return
        if _UNRESOLVED_PARENT_REFERENCE.search(script):
            raise UnsupportedError("it reads files above its own directory")
        path = context.find_files(raw_path, context.directory).root
        directory = dirname(path)
        for name in dict.fromkeys([basename(directory), *_SIBLING_REFERENCE.findall(script)]):
            sibling_path = join(dirname(directory), name)
            if context.tree.has_file(sibling_path) or context.tree.list_files(sibling_path):
                context.add_input(case, sibling_path, "", f"{_STAGING_DIRECTORY}/{name}")
        staged_path = shlex.quote(f"{_STAGING_DIRECTORY}/{basename(directory)}/{basename(path)}")
        case.setup_commands.append(f"bash {staged_path}; status=$?; rm -rf {_STAGING_DIRECTORY}; exit $status")

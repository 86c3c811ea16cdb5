"""ECMAScript regular expressions.

The engine backtracks and cannot be interrupted, so each search runs this file as a child process with a CPU timer. The
file imports nothing from the project.
"""

import json
import re
import signal
import sys
lazy import resource
lazy import subprocess

lazy import regress

MAX_MEMORY_BYTES = 1 << 30

_LEADING_FLAGS = re.compile(r"\(\?([imsuv]+)\)")


def add_flags(pattern: str, flags: str) -> str:
    source, existing_flags = _split_flags(pattern)
    return f"(?{existing_flags}{flags}){source}" if flags else pattern


def find_syntax_error(pattern: str) -> str | None:
    source, flags = _split_flags(pattern)
    try:
        regress.Regex(source, flags.replace("i", ""))  # Case folding is slow to compile and cannot affect validity.
    except regress.RegressError as error:
        return str(error)
    return None


def search_texts(pattern: str, texts: list[str], *, ignore_case: bool, timeout: float) -> tuple[int, int] | None:
    """Return the index of the first of `texts` that contains `pattern` and the offset of the match, or None.

    Raises ValueError if `pattern` is invalid, and TimeoutError past `timeout` seconds of CPU time or MAX_MEMORY_BYTES.
    """
    if syntax_error := find_syntax_error(pattern):
        raise ValueError(syntax_error)
    source, flags = _split_flags(pattern)
    request = json.dumps([source, flags + "i" * ignore_case, texts, timeout]).encode()
    # `-S` skips the start-up cost of `site`, so the engine's directory is passed as the only search path.
    environment = {"PYTHONPATH": regress.__path__[0].removesuffix("regress")}
    argv = [sys.executable, "-S", "-P", __file__]
    process = subprocess.run(argv, input=request, capture_output=True, env=environment, check=False)
    if process.returncode < 0:
        raise TimeoutError
    process.check_returncode()
    position = json.loads(process.stdout)
    return (position[0], position[1]) if position else None


def _split_flags(pattern: str) -> tuple[str, str]:
    match = _LEADING_FLAGS.match(pattern)
    return (pattern[match.end() :], match[1]) if match else (pattern, "")


def _run_search(source: str, flags: str, texts: list[str], timeout: float) -> tuple[int, int] | None:
    if sys.platform == "linux":  # macOS does not enforce this limit, and rejects low values.
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.setitimer(signal.ITIMER_PROF, timeout)  # The default action of SIGPROF terminates the process.
    compiled_pattern = regress.Regex(source, flags)
    for index, text in enumerate(texts):
        content = text.encode(errors="replace")
        if match := compiled_pattern.find(content.decode()):
            return index, len(content[: match.range().start].decode())
    return None


if __name__ == "__main__":
    json.dump(_run_search(*json.load(sys.stdin)), sys.stdout)

"""Parses YAML into values that JSON can represent."""

import re
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any

import yaml

from bot.domain.errors import UnreadableError
from bot.parsing.values import (
    MAX_NESTING_DEPTH,
    NON_ASCII_SPACES,
    SourceFloat,
    TruncatedString,
    create_depth_error,
    create_duplicate_key_error,
    describe_non_ascii_space,
)

MAX_YAML_VALUES = 200_000  # Per file, with every alias expanded.

# A non-ASCII space in a line's indentation, or next to the colon of its key.
_MISPLACED_SPACE = re.compile(rf"[ -]*+(?:[a-z_][\w-]*+(?::|(?=.:)))?(?P<space>[{NON_ASCII_SPACES}])")
_ATTACHED_COMMENT = re.compile(r" (#[^\s#]\S*)")
_NUMBER_OR_COLOR = re.compile(r"#(?:[0-9]|[0-9a-fA-F]{3,8}\b)")


class YamlSyntaxError(UnreadableError):
    """The text is not valid YAML, as opposed to exceeding a limit."""


class _JsonCompatibleLoader(yaml.CSafeLoader):
    """Constructs only values that JSON can represent: keys, dates and `=` remain strings."""

    yaml_constructors = yaml.CSafeLoader.yaml_constructors | {
        f"tag:yaml.org,2002:{tag}": yaml.CSafeLoader.yaml_constructors[f"tag:yaml.org,2002:{replacement_tag}"]
        for tag, replacement_tag in (("timestamp", "str"), ("binary", "str"), ("value", "str"), ("set", "map"))
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        if isinstance(node, yaml.MappingNode):  # Any node can have the tag `!!map`.
            self.flatten_mapping(node)  # This must precede the retagging, which turns the merge key `<<` into a string.
            node.value = [(_retag_as_string(key), value) for key, value in node.value]
        return super().construct_mapping(node, deep)


class _StrictLoader(_JsonCompatibleLoader):
    """Loses nothing that was typed: `12:30`, `0123` and `no` remain strings, and a duplicate key is an error."""

    def __init__(self, path: str, text: str) -> None:
        super().__init__(text)
        self._path = path
        self._lines = text.split("\n")
        self._checked_mappings: set[yaml.MappingNode] = set()

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        if node not in self._checked_mappings:  # Flattening adds the merged keys, which a mapping may override.
            self._checked_mappings.add(node)
            self._check_keys(node)
        super().flatten_mapping(node)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        value = super().construct_object(node, deep)
        if not isinstance(node, yaml.ScalarNode) or node.style or node.end_mark is None:
            return value
        if re.match(rf"[a-z_][\w-]*:[{NON_ASCII_SPACES}]", node.value) and self._starts_line(node):
            _check_spaces(self._path, self._lines, [node.start_mark.line + 1])
        if isinstance(value, str | None):
            return self._mark_if_truncated(node) or value
        if isinstance(value, float):
            return SourceFloat(node.value) if re.fullmatch(r"[-+.0-9eE]+", node.value) else node.value
        return value if str(value).lower() == node.value.lower() else node.value

    def _check_keys(self, node: yaml.MappingNode) -> None:
        line_by_key: dict[str, int] = {}
        for key_node, _ in node.value:
            if isinstance(key_node, yaml.ScalarNode) and key_node.value != "<<":
                line = key_node.start_mark.line + 1
                if key_node.value in line_by_key:
                    raise create_duplicate_key_error(self._path, key_node.value, line_by_key[key_node.value], line)
                line_by_key[key_node.value] = line
                _check_spaces(self._path, self._lines, [line])

    def _starts_line(self, node: yaml.Node) -> bool:
        line = "".join(self._lines[node.start_mark.line : node.start_mark.line + 1])
        return not line[: node.start_mark.column].strip(" -")

    def _mark_if_truncated(self, node: yaml.ScalarNode) -> TruncatedString | None:
        """Return `node` as a TruncatedString if what follows it looks more like text than like a comment."""
        if node.end_mark.line >= len(self._lines):
            return None
        comment = _ATTACHED_COMMENT.match(self._lines[node.end_mark.line], node.end_mark.column)
        if not comment or not (" " in node.value or _NUMBER_OR_COLOR.match(comment[1])):
            return None
        value = TruncatedString(node.value or comment[1])
        value.cause = f"is cut at {comment[1][:20]!r}, where YAML starts a comment; put the text in quotes"
        return value


def parse_yaml(path: str, text: str, *, strict: bool = True) -> Any:
    """Parse `text`. Without `strict`, it is read as YAML 1.1 and the last duplicate key wins."""
    try:
        _check_yaml_limits(path, text)
        loader = _StrictLoader(path, text) if strict else _JsonCompatibleLoader(text)
        return loader.get_single_data()
    except yaml.MarkedYAMLError as error:
        raise _convert_syntax_error(path, text, error) from None
    except (yaml.YAMLError, ValueError, LookupError) as error:  # Tags raise the last two, as in `!!int x`.
        raise YamlSyntaxError(path, f"is not valid YAML: {str(error).splitlines()[0]}") from None


def find_key_line(text: str, keys: Sequence[str | int]) -> int:
    """Return the line of the key path `keys` in the valid YAML `text`, or of its innermost existing parent."""
    node = _compose_document(text)
    line = 1
    for key in keys:
        if isinstance(node, yaml.SequenceNode) and isinstance(key, int) and key < len(node.value):
            node = node.value[key]
            line = node.start_mark.line + 1
        elif isinstance(node, yaml.MappingNode):
            for key_node, value_node in node.value:
                if key_node.value == str(key):
                    node, line = value_node, key_node.start_mark.line + 1
    return line


@lru_cache(maxsize=2)  # One file can report a line for each of thousands of skipped checks.
def _compose_document(text: str) -> Any:
    return yaml.compose(text, _JsonCompatibleLoader)


def _retag_as_string(node: yaml.Node) -> yaml.Node:
    return yaml.ScalarNode("tag:yaml.org,2002:str", node.value) if isinstance(node, yaml.ScalarNode) else node


def _convert_syntax_error(path: str, text: str, error: yaml.MarkedYAMLError) -> YamlSyntaxError:
    cause = ", ".join(filter(None, (error.context, error.problem)))
    if not error.problem_mark:
        return YamlSyntaxError(path, f"is not valid YAML: {cause}")
    lines = text.split("\n")
    line = error.problem_mark.line + 1
    _check_spaces(path, lines, range(max(1, line - 3), line + 1))  # The parser fails only at the next key.
    excerpt = "".join(lines[line - 1 : line])[:60]
    if excerpt.startswith("```"):
        cause = "it has a Markdown code fence; remove the fence"
    elif excerpt:
        cause += f", in {excerpt!r}"  # The repr makes tabs and non-ASCII whitespace visible.
    return YamlSyntaxError(path, f"is not valid YAML: {cause}", line)


def _check_spaces(path: str, lines: Sequence[str], line_numbers: Sequence[int]) -> None:
    for line in line_numbers:
        if match := _MISPLACED_SPACE.match("".join(lines[line - 1 : line])):
            raise YamlSyntaxError(path, describe_non_ascii_space(match["space"]), line)


def _check_yaml_limits(path: str, text: str) -> None:
    """Check the size and the depth that `text` would have with its aliases expanded, without expanding them."""
    value_count = 0
    size_and_depth_by_anchor: dict[str | None, tuple[int, int]] = {}
    open_collections: list[tuple[str | None, int]] = []  # The anchor of each, and `value_count` at its start.
    max_depths = [0]  # The maximum depth so far in the document, then in each open collection.
    for event in yaml.parse(text, _JsonCompatibleLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            size_and_depth_by_anchor.pop(event.anchor, None)
            open_collections.append((event.anchor, value_count))
            max_depths.append(len(open_collections))
            value_count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start_count = open_collections.pop()
            depth = max_depths.pop()
            size_and_depth_by_anchor[anchor] = (value_count - start_count, depth - len(open_collections))
            max_depths[-1] = max(max_depths[-1], depth)
        elif isinstance(event, yaml.ScalarEvent):
            size = 1 + len(event.value) // 100
            size_and_depth_by_anchor[event.anchor] = (size, 0)
            value_count += size
        elif isinstance(event, yaml.AliasEvent):
            is_recursive = any(anchor == event.anchor for anchor, _ in open_collections)
            size, depth = size_and_depth_by_anchor.get(event.anchor, (0, MAX_NESTING_DEPTH if is_recursive else 0))
            value_count += size
            max_depths[-1] = max(max_depths[-1], len(open_collections) + depth)
        line = event.start_mark.line + 1 if event.start_mark else None
        if max_depths[-1] > MAX_NESTING_DEPTH:
            raise create_depth_error(path, line)
        if value_count > MAX_YAML_VALUES:
            cause = f"has more than the limit of {MAX_YAML_VALUES:,} values, aliases expanded"
            raise UnreadableError(path, cause, line)

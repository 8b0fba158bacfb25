"""YAML in which no key is lost. PyYAML keeps only the last of a repeated key; here sections are joined."""

from collections.abc import Iterator
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from fodder_core.errors import FodderError

_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    pass


# A date stays text, which its setting then checks. PyYAML would fail on 2024-13-45 before any setting is known.
_Loader.add_constructor(f"{_TAG}timestamp", lambda _, node: node.value)


def load_yaml(content: bytes, path: str) -> Any:
    """A file of settings. Its outermost keys are never users' names, so `a.b: 1` is there the section `a`."""
    return _load(content, path, "", split_keys=True)


def load_value(text: str, place: str) -> Any:
    return _load(text, place, " Put it in quotes.", split_keys=False)


def _load(content: bytes | str, place: str, advice: str, split_keys: bool) -> Any:
    try:
        root = yaml.compose(content, _Loader)
        if root is None:
            return None
        if split_keys and isinstance(root, MappingNode):
            root.value = [_split_key(*pair) for pair in root.value]
        _refuse_conflicts(root, place, set())
        return _Loader("").construct_document(_joined(root, {}))
    # PyYAML lets the errors of its conversions through, as for `0x_` or `!!bool maybe`.
    except (yaml.YAMLError, ValueError, LookupError, RecursionError) as error:
        raise FodderError(f"{place} is not valid YAML.{advice or f' {error}'}") from error


def _split_key(key: Node, value: Node) -> tuple[Node, Node]:
    if key.tag != f"{_TAG}str" or "." not in key.value:
        return key, value
    section, rest = (ScalarNode(key.tag, part, key.start_mark) for part in key.value.split(".", 1))
    return section, MappingNode(f"{_TAG}map", [(rest, value)])


def _refuse_conflicts(node: Node, place: str, checked: set[Node]) -> None:
    """No setting may have two values, whether its path is spelled with dots or with sections."""
    if node in checked:
        return
    checked.add(node)
    for item in node.value if isinstance(node, SequenceNode) else ():
        _refuse_conflicts(item, place, checked)
    first: dict[str, tuple[Node, Node]] = {}
    for name, key, value in _settings(node):
        earlier_key, earlier = first.setdefault(name, (key, value))
        if _is_empty(earlier) and isinstance(value, MappingNode):
            first[name] = key, value
        elif earlier is not value and not _agree(earlier, value):
            lines = " and ".join(f"line {each.start_mark.line + 1}" for each in (earlier_key, key))
            raise FodderError(f'{place} sets "{name}" twice, on {lines}. Keep one, or join the two.')
        if isinstance(value, SequenceNode):
            _refuse_conflicts(value, place, checked)


def _settings(node: Node, prefix: str = "") -> Iterator[tuple[str, Node, Node]]:
    for key, value in node.value if isinstance(node, MappingNode) else ():
        if _is_name(key):
            yield prefix + key.value, key, value
            yield from _settings(value, f"{prefix}{key.value}.")


def _agree(earlier: Node, later: Node) -> bool:
    if isinstance(earlier, MappingNode):
        return isinstance(later, MappingNode) or _is_empty(later)
    return _Loader("").construct_document(earlier) == _Loader("").construct_document(later)


def _joined(node: Node, done: dict[Node, Node]) -> Node:
    """The same tree, with each repeated section as one."""
    if node not in done and isinstance(node, SequenceNode):
        done[node] = SequenceNode(node.tag, [_joined(item, done) for item in node.value])
    elif node not in done and isinstance(node, MappingNode):
        pairs: dict[Any, tuple[Node, Node]] = {}
        for key, value in node.value:
            name = key.value if _is_name(key) else key
            if name in pairs and isinstance(earlier := pairs[name][1], MappingNode):
                value = MappingNode(earlier.tag, earlier.value + ([] if _is_empty(value) else value.value))
            pairs[name] = key, value
        done[node] = MappingNode(node.tag, [(key, _joined(value, done)) for key, value in pairs.values()])
    return done.get(node, node)


def _is_name(key: Node) -> bool:
    """What `<<` brings in is meant to be overridden."""
    return isinstance(key, ScalarNode) and key.tag != f"{_TAG}merge"


def _is_empty(node: Node) -> bool:
    return node.tag == f"{_TAG}null"

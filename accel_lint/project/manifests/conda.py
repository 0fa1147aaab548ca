"""A conda environment file, and lists of requirements in other YAML."""

from collections.abc import Iterable, Iterator

import yaml

from accel_lint.core.source import Source
from accel_lint.project.manifests import pip
from accel_lint.project.manifests.declaration import Declaration, Need, Text, with_toolkit
from accel_lint.project.view import Project


def _root(source: Source) -> yaml.Node | None:
    try:
        root: yaml.Node | None = yaml.compose(source.text, yaml.SafeLoader)
    except (yaml.YAMLError, ValueError, RecursionError):
        return None
    return root


def _listed(node: yaml.Node | None, *keys: str) -> list[yaml.Node]:
    if not keys:
        return node.value if isinstance(node, yaml.SequenceNode) else []
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return [item for name, value in pairs if name.value == keys[0] for item in _listed(value, *keys[1:])]


def _declared(project: Project, source: Source, nodes: Iterable[yaml.Node]) -> Iterator[Declaration]:
    for node in nodes:
        if isinstance(node, yaml.ScalarNode):
            text = Text(node.value, source, node.start_mark.index + bool(node.style))
            yield from pip.in_lines(project, text, Need.MARKED)


def listed_at(project: Project, source: Source, *keys: str) -> Iterator[Declaration]:
    return _declared(project, source, _listed(_root(source), *keys))


def in_file(project: Project, source: Source) -> Iterator[Declaration]:
    root = _root(source)
    items = _listed(root, "dependencies")
    channels = [each.value for each in _listed(root, "channels") if isinstance(each, yaml.ScalarNode)]
    yield from with_toolkit([each.from_channels(channels) for each in _declared(project, source, items)])
    yield from _declared(project, source, (each for item in items for each in _listed(item, "pip")))

"""A conda environment file."""

from collections.abc import Iterator

import yaml

from accel_lint.core.source import Source
from accel_lint.project.manifests import pip
from accel_lint.project.manifests.declaration import Declaration, Need, Text
from accel_lint.project.view import Project


def _listed(node: yaml.Node | None, key: str) -> list[yaml.Node]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    lists = (value for name, value in pairs if name.value == key and isinstance(value, yaml.SequenceNode))
    return [item for each in lists for item in each.value]


def in_file(project: Project, source: Source) -> Iterator[Declaration]:
    try:
        items = _listed(yaml.compose(source.text, yaml.SafeLoader), "dependencies")
    except (yaml.YAMLError, ValueError, RecursionError):
        return
    for node in (each for item in items for each in (item, *_listed(item, "pip"))):
        if isinstance(node, yaml.ScalarNode):
            text = Text(node.value, source, node.start_mark.index + bool(node.style))
            yield from pip.in_lines(project, text, Need.MARKED)

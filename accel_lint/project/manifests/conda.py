"""A conda environment file."""

from collections.abc import Iterable, Iterator

import yaml

from accel_lint.core.source import Source
from accel_lint.facts.torch_releases import newest_torch_on
from accel_lint.project.manifests import pip
from accel_lint.project.manifests.declaration import Declaration, Need, Text
from accel_lint.project.manifests.versions import ceiling
from accel_lint.project.view import Project


def _listed(node: yaml.Node | None, key: str) -> list[yaml.Node]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    lists = (value for name, value in pairs if name.value == key and isinstance(value, yaml.SequenceNode))
    return [item for each in lists for item in each.value]


def _declared(project: Project, source: Source, nodes: Iterable[yaml.Node]) -> Iterator[Declaration]:
    for node in nodes:
        if isinstance(node, yaml.ScalarNode):
            text = Text(node.value, source, node.start_mark.index + bool(node.style))
            yield from pip.in_lines(project, text, Need.MARKED)


def in_file(project: Project, source: Source) -> Iterator[Declaration]:
    try:
        root = yaml.compose(source.text, yaml.SafeLoader)
    except (yaml.YAMLError, ValueError, RecursionError):
        return
    items = _listed(root, "dependencies")
    channels = [each.value for each in _listed(root, "channels") if isinstance(each, yaml.ScalarNode)]
    found = [each.from_channels(channels) for each in _declared(project, source, items)]
    python = next((each.versions for each in found if each.name == "python"), "")
    found += _declared(project, source, (each for item in items for each in _listed(item, "pip")))
    newest = newest_torch_on(ceiling(python))
    yield from (each.up_to(newest) if each.path == source.path else each for each in found)

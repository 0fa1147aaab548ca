"""YAML files: CI workflows, compose files, conda environments and configuration."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

import yaml

from accel_lint.core.errors import UnreadableError
from accel_lint.core.finding import Span
from accel_lint.core.rule import Rule
from accel_lint.project.document import Document
from accel_lint.scripts.containers import BRINGS_IDS, GIVES_GPU, GPU_DEVICE, Container, in_commands
from accel_lint.scripts.shell import Script
from accel_lint.scripts.structured import Malformed, Setting, data_of, settings_for, yaml_problem
from accel_lint.scripts.torch_sources import CudaSource, in_conda_environment

# Other YAML files may be templates, which need not parse.
_MUST_PARSE = re.compile(r"(?:\.github[/\\]workflows[/\\][^/\\]*|[/\\](?:docker-)?compose[^/\\]*|\.gitlab-ci)\.ya?ml$")
_COMMENT = re.compile(r"""(?<![\w])(?:"[^"\n]*"|'[^'\n]*')|(?<!\S)#.*""")
_PROSE_KEYS = ("name", "description")


def _scalars(node: yaml.Node, seen: set[int]) -> Iterator[yaml.ScalarNode]:
    """All values in a node, those of its aliases included."""
    if isinstance(node, yaml.ScalarNode):
        yield node
    elif id(node) not in seen:
        seen.add(id(node))
        for child in node.value:
            yield from _scalars(child[1] if isinstance(child, tuple) else child, seen)


def _mounts_ids(node: yaml.Node) -> bool:
    return any(BRINGS_IDS.search(each.value) for each in _scalars(node, set()))


class YamlDocument(Document):
    @cached_property
    def _roots(self) -> list[yaml.Node]:
        try:
            return list(yaml.compose_all(self.source.text, yaml.SafeLoader))
        except yaml.YAMLError as error:
            if not _MUST_PARSE.search(self.source.path):
                return []
            problem, span = yaml_problem(error)
            raise UnreadableError(f"the file is not valid YAML: {problem}", span.start) from None

    @cached_property
    def _entries(self) -> list[tuple[str, yaml.ScalarNode, yaml.Node]]:
        """Each scalar with the key that it stands under, and that key's mapping."""
        found, seen = [], set()
        pending = [("", root, root) for root in self._roots]
        while pending:
            key, node, owner = pending.pop()
            if id(node) in seen:
                continue
            seen.add(id(node))
            if isinstance(node, yaml.MappingNode):
                pending += ((str(name.value), value, node) for name, value in node.value)
            elif isinstance(node, yaml.SequenceNode):
                pending += ((key, item, owner) for item in node.value)
            elif isinstance(node, yaml.ScalarNode):
                found.append((key, node, owner))
        return found

    @cached_property
    def _scripts(self) -> list[tuple[yaml.ScalarNode, Script]]:
        """Literal blocks, which are laid out in the file as the shell gets them."""
        scripts = []
        for _, node, _ in self._entries:
            if node.style == "|" and GPU_DEVICE in node.value:
                script = Script()
                script.read(self.source.text, self.source.line_at(node.start_mark.index).end, node.end_mark.index)
                scripts.append((node, script))
        return scripts

    def validate(self) -> None:
        if _MUST_PARSE.search(self.source.path):
            _ = self._roots

    def nodes_for(self, rule: Rule) -> Iterator[Container | Setting | Malformed | CudaSource]:
        yield from settings_for(rule, self)
        if CudaSource in rule.nodes and "dependencies" in self.source.text and "torch" in self.source.text:
            yield from in_conda_environment(data_of(self.project, self.source.path))
        if Container not in rule.nodes or GPU_DEVICE not in self.source.text:
            return
        variables = " ".join(
            node.value for key, node, _ in self._entries if key.isupper() or "GITHUB_ENV" in node.value
        )
        for _, script in self._scripts:
            yield from in_commands(script.commands, variables)
        for key, node, owner in self._entries:
            if GPU_DEVICE not in node.value or key in _PROSE_KEYS or node.style == "|":
                continue
            start = node.start_mark.index
            span = Span(start, min(node.end_mark.index, self.source.line_at(start).end))
            if key in ("devices", "volumes") and node.value.startswith(GPU_DEVICE):
                yield Container(span, self._all_users_mount(node))
            elif GIVES_GPU.search(node.value) and not node.value.startswith("echo "):
                is_part = key.isupper() or ("$" in node.value and BRINGS_IDS.search(variables))
                yield Container(span, any(map(_mounts_ids, self._roots)) if is_part else _mounts_ids(owner))

    def _all_users_mount(self, device: yaml.ScalarNode) -> bool:
        """Whether the ids are mounted in each service that gets `device`, directly or through an anchor."""
        users = [
            service
            for root in self._roots
            for services in _values(root, "services")
            for service in _values(services)
            if device in _scalars(service, set())
        ]
        return all(map(_mounts_ids, users)) if users else any(map(_mounts_ids, self._roots))

    def span(self, node: Container | Setting | Malformed | CudaSource) -> Span:
        return node.span

    def comments(self) -> Iterable[Span]:
        return (Span(*match.span()) for match in _COMMENT.finditer(self.source.text) if match[0][0] == "#")

    def statement_at(self, offset: int) -> Span:
        for node, script in self._scripts:
            if node.start_mark.index <= offset < node.end_mark.index:
                return script.lines_at(self.source, offset)
        return self.source.line_at(offset)


def _values(node: yaml.Node, key: str | None = None) -> list[yaml.Node]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return [value for name, value in pairs if key in (None, name.value)]

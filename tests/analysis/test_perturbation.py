"""Comments, spacing, wrapping and the names of local variables change no finding, and no fix but in its layout."""

import ast
import random
from importlib.util import find_spec
from pathlib import Path

import libcst as cst
import pytest
from libcst.metadata import FunctionScope, MetadataWrapper, ScopeProvider
from support import FIXTURES, REPOSITORY, Sandbox

import accel_lint
from accel_lint.engine.registry import registry

COMMENTS = [
    "ship it",
    "only on ROCm, hip, nvidia",
    "skip the mock patch",
    'device = "cpu"',
    "OutOfMemoryError, torch.xpu, fnuz",
]
REAL = ["utils/checkpoint.py", "utils/data/_utils/pin_memory.py", "nn/parallel/data_parallel.py", "amp/grad_scaler.py"]
NAMES = ["device", "is_rocm", "use_cuda", "config", "stream", "hip_kernel", "local_rank", "backend", "value"]


class Perturb(cst.CSTTransformer):
    METADATA_DEPENDENCIES = (ScopeProvider,)

    def __init__(self, seed):
        self.random, self.renamed, self.strings = random.Random(seed), {}, 0

    def visit_FormattedString(self, node):
        self.strings += 1

    def leave_FormattedString(self, original, updated):
        self.strings -= 1
        return updated

    def visit_FunctionDef(self, node):
        scope = self.get_metadata(ScopeProvider, node.body)
        code = cst.Module([]).code_for_node(node)
        for name in sorted({each.name for each in scope.assignments}) if isinstance(scope, FunctionScope) else ():
            bound = scope.assignments[name]
            new = self.random.choice(NAMES) + self.random.choice(["", f"_{len(self.renamed)}"])
            is_free = new not in self.text and new not in self.renamed.values()
            if (
                all(type(each.node) is cst.Name for each in bound)
                and is_free
                and "nonlocal" not in code
                and "=}" not in code
            ):
                nodes = [node for each in bound for node in (each.node, *(access.node for access in each.references))]
                self.renamed.update(dict.fromkeys(nodes, new))

    def visit_Module(self, node):
        self.text = node.code

    def leave_Name(self, original, updated):
        return updated.with_changes(value=self.renamed.get(original, original.value))

    def leave_SimpleStatementLine(self, original, updated):
        comment = cst.EmptyLine(comment=cst.Comment(f"# {self.random.choice(COMMENTS)}"))
        return updated.with_changes(leading_lines=[*updated.leading_lines, *[comment] * (self.random.random() < 0.2)])

    def leave_AssignTarget(self, original, updated):
        return updated.with_changes(whitespace_before_equal=self.space(), whitespace_after_equal=self.space())

    def leave_AssignEqual(self, original, updated):
        return updated if self.strings else cst.AssignEqual(self.space(), self.space())

    def leave_Call(self, original, updated):
        wrapped = cst.ParenthesizedWhitespace(indent=True, last_line=cst.SimpleWhitespace("    "))
        gap = self.random.choice([self.space(), wrapped])
        return (
            updated if self.strings or self.random.random() < 0.6 else updated.with_changes(whitespace_before_args=gap)
        )

    def space(self):
        return cst.SimpleWhitespace(" " * self.random.randrange(3))


def projects():
    for rule in registry().rules:
        for number, example in enumerate(rule.examples if rule.name != "unreadable-file" else ()):
            yield f"{rule.name}-{number}", {**example.beside, example.filename: example.reported}
    for folder in (REPOSITORY / "examples" / "project", *sorted((FIXTURES / "cases").iterdir())):
        paths = sorted(each for each in folder.rglob("*") if each.suffix in (".py", ".toml", ".txt"))
        yield folder.name, {each.relative_to(folder).as_posix(): each.read_text() for each in paths}
    for path in sorted((FIXTURES / "programs").glob("*.py")):
        yield path.stem, {path.name: path.read_text()}
    # Real code, where it is installed. It is read, and never imported.
    torch = find_spec("torch")
    for name in REAL if torch else ():
        yield name, {Path(name).name: (Path(torch.origin).parent / name).read_text(encoding="utf-8")}


PROJECTS = {name: files for name, files in projects() if any(each.endswith(".py") for each in files)}


def outcome(root, files):
    """The findings; and the kinds of their fixes, with what is left after fixing. A comment in the way stops a fix."""
    sandbox = Sandbox(root).write({name: text.encode() for name, text in files.items()})
    findings = sandbox.lint(select=["ALL"])
    found = [(Path(each.path).name, each.code, each.targets) for each in findings]
    if any("lose a comment" in (each.no_fix_reason or "") for each in findings):
        return found, None
    left = [(Path(each.path).name, each.code) for each in accel_lint.fix_paths(root, unsafe_fixes=True)]
    ties = [tied_to_cuda(sandbox.read(name)) for name in files if name.endswith(".py")]
    return found, ([each.fix and each.fix.safe for each in findings], left, ties)


def tied_to_cuda(text):
    nodes = ast.walk(ast.parse(text))
    return sum(isinstance(each, ast.Attribute) and each.attr in ("cuda", "is_cuda") for each in nodes)


@pytest.mark.parametrize("name", PROJECTS)
def test_findings_and_fixes_stay_the_same(tmp_path, name):
    files = PROJECTS[name]
    findings, fixes = outcome(tmp_path / "plain", files)
    for seed in range(2):
        changed = {
            path: MetadataWrapper(cst.parse_module(text)).visit(Perturb(seed)).code if path.endswith(".py") else text
            for path, text in files.items()
        }
        found, fixed = outcome(tmp_path / str(seed), changed)
        assert found == findings, "\n".join(changed.values())
        assert fixed is None or fixed == fixes, "\n".join(changed.values())

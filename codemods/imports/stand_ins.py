"""The object that takes a missing package's place, and the uses at import that it can bear."""

import libcst as cst

from accel_lint.python.devices.vendor_imports import is_evaluated_on_load, reads_outside_kernels
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.names import imported_name, qualified
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import last_name, words
from accel_lint.rule import NoFixError

from ..toolkit import layout

_MOST_CALLS = 4
_HOLDERS = (cst.Annotation, cst.Element, cst.DictElement, cst.ListComp, cst.Index, cst.Decorator, cst.Lambda)
_DECLARATIONS = ("jit", "autotune", "heuristics", "Config", "constexpr")
_STAND_IN = '''class {name}:
    """Lets this module load without {title}. Using it raises ImportError."""

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return {attribute}

    def __call__(self, *args, **kwargs):
        raise ImportError("This code needs {title}, which is not installed")

    __getitem__ = __call__
'''
_DECLARE = """
    def _declare(self, *args, **kwargs):
        return self if args and callable(args[0]) else self._declare
"""


class StandIn:
    def __init__(self, module: Module, package: str, bindings: list[scopes.Binding]) -> None:
        self.name = "_Missing" + "".join(map(str.title, words(package)))
        if next(module.outline.word_offsets(self.name), None) is not None:
            raise NoFixError(f"the name `{self.name}` is taken")
        self._module, self._bindings = module, bindings
        made = {_declaration(module, read) for read in reads_of(module, bindings) if _may_run_on_load(module, read)}
        self._declarations = [each for each in _DECLARATIONS if each in made]
        title = "Triton" if package == "triton" else package
        code = _STAND_IN.format(name=self.name, title=title, attribute=self._attribute())
        self.code = layout.in_file_style(module, code + _DECLARE if self._declarations else code).strip()

    def _attribute(self) -> str:
        if not self._declarations:
            return "self"
        listed = ", ".join(f'"{each}"' for each in self._declarations)
        test = f"in ({listed})" if len(self._declarations) > 1 else f"== {listed}"
        return f"self._declare if name {test} else self"

    def with_assignments(self) -> str:
        """The class, and the lines that give it the names that the imports bind."""
        targets: dict[str, dict[str, None]] = {}
        for target, node, _ in self._bindings:
            member = imported_name(self._module, node).rpartition(".")[2] if type(node) is cst.ImportAlias else ""
            value = f"{self.name}().{member}" if member in self._declarations else f"{self.name}()"
            targets.setdefault(value, {})[last_name(target)] = None
        return "\n".join([self.code, "", *(" = ".join([*names, value]) for value, names in targets.items())])


def reads_of(module: Module, bindings: list[scopes.Binding]) -> list[cst.Name]:
    targets = (each.target for each in bindings if type(each.target) is cst.Name)
    return [read for target in targets for read in reads_outside_kernels(module, target)]


def _is_triton(module: Module, node: cst.CSTNode) -> bool:
    return (qualified(module, node) or "").startswith("triton")


def _may_run_on_load(module: Module, node: cst.CSTNode, depth: int = 0) -> bool:
    """A script's own work is not part of loading it."""
    if is_evaluated_on_load(module, node):
        return not module.is_script or not module.tree.enclosing(node, cst.If)
    function = scopes.function_of(module, node)
    if type(function) is not cst.FunctionDef or depth > _MOST_CALLS:
        return False
    calls = (each for each in flow.references(module, function) if _is_called(module, each))
    return any(not _is_work_of_script(module, each) and _may_run_on_load(module, each, depth + 1) for each in calls)


def _is_called(module: Module, node: cst.CSTNode) -> bool:
    return bool(flow.call_of(module, node)) or type(module.tree.parent(node)) is cst.Decorator


def _is_work_of_script(module: Module, called: cst.CSTNode) -> bool:
    """A call at a script's top level, unless it gathers the configurations for a kernel."""
    if not module.is_script or scopes.function_of(module, called) or module.tree.enclosing(called, cst.Decorator):
        return False
    return not module.tree.enclosing(called, cst.Assign) or "config" not in last_name(called).lower()


def _declaration(module: Module, read: cst.Name) -> str | None:
    """The name of the declaration that a use at load makes, if any. Refuses a use that a stand-in cannot bear."""
    node: cst.BaseExpression = read
    while type(parent := module.tree.parent(node)) is cst.Attribute:
        node = parent
    member = (qualified(module, node) or "").rpartition(".")[2]
    is_called = _is_called(module, node)
    is_declaration = member in _DECLARATIONS and _is_triton(module, node)
    if member.startswith("__") or (is_called and not is_declaration) or not _is_only_held(module, node):
        raise NoFixError(f"`{module.tree.code(node)}` is needed as the module loads")
    return member if is_called else None


def _is_only_held(module: Module, node: cst.BaseExpression) -> bool:
    """Whether any object will do for what `node` gives, or for the kernel that it decorates."""
    value = flow.call_of(module, node) or node
    values = [value]
    if type(decorator := module.tree.parent(value)) is cst.Decorator:
        kernel = module.tree.parent(decorator)
        assert isinstance(kernel, cst.FunctionDef | cst.ClassDef)
        if not all(_is_triton(module, each.decorator) for each in kernel.decorators):
            return False
        values = [*scopes.reads(module, kernel.name)]
    uses = (use for each in values for use in flow.forward(module, each).uses)
    return all(_only_holds(module, use) for use in uses if is_evaluated_on_load(module, use))


def _only_holds(module: Module, use: cst.BaseExpression) -> bool:
    parent = module.tree.parent(use)
    if passed := flow.passed_to(module, use):
        return _is_triton(module, passed[0].func) or last_name(passed[0]) in ("append", "dict", "partial")
    if type(parent) is cst.Subscript and parent.value is use:
        return module.is_script  # a launch
    if type(parent) is cst.Call:
        return _is_triton(module, use)
    return isinstance(parent, _HOLDERS)

"""The object that takes a missing package's place, and the uses at import that it can bear."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.facts.conventions import words
from accel_lint.python.model import Binding, Model
from accel_lint.python.syntax.nodes import last_name
from accel_lint.rule import NoFixError

from ..toolkit import device_module, layout, module_text

_SHARED = "MissingPackage"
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
    """A class in the project's device module if several files import the package, and else one in the file."""

    def __init__(self, model: Model, package: str, bindings: list[Binding]) -> None:
        self._model, self._bindings, self._module = model, bindings, _shared_module(model, package)
        name = _SHARED if self._module else "_Missing" + "".join(map(str.title, words(package)))
        if any(
            model.binding_at(each) and not _is_shared(model, each) for each in model.tree.names(name, model.tree.root)
        ):
            raise NoFixError(f"the name `{name}` is taken")
        made = {_declaration(model, read) for read in reads_of(model, bindings) if _may_run_on_load(model, read)}
        self._declarations = [each for each in _DECLARATIONS if each in made]
        if self._module:
            self.code = f"from {self._module.name} import {name}"
            self.instance = layout.in_file_style(model, f'{name}("{package}")')
        else:
            title = "Triton" if package == "triton" else package
            code = _STAND_IN.format(name=name, title=title, attribute=self._attribute())
            self.code = layout.in_file_style(model, code + _DECLARE if self._declarations else code).strip()
            self.instance = f"{name}()"

    @property
    def gap(self) -> str:
        """The blank line that a class has above it."""
        return "" if self._module else "\n"

    def added_to(self, fix: Fix) -> Fix:
        return module_text.with_functions(self._model, fix, self._module.path, {_SHARED}) if self._module else fix

    def _attribute(self) -> str:
        if not self._declarations:
            return "self"
        listed = ", ".join(f'"{each}"' for each in self._declarations)
        test = f"in ({listed})" if len(self._declarations) > 1 else f"== {listed}"
        return f"self._declare if name {test} else self"

    def with_assignments(self) -> str:
        """The class or its import, and the lines that give it the names that the imports bind."""
        targets: dict[str, dict[str, None]] = {}
        for target, node, _ in self._bindings:
            member = self._model.imported_name(node).rpartition(".")[2] if type(node) is cst.ImportAlias else ""
            value = f"{self.instance}.{member}" if member in self._declarations else self.instance
            targets.setdefault(value, {})[last_name(target)] = None
        return "\n".join([self.code, "", *(" = ".join([*names, value]) for value, names in targets.items())])


def _shared_module(model: Model, package: str) -> device_module.DeviceModule | None:
    module = device_module.module_for(model) if model.is_imported_by_several(package) else None
    return module if module and module_text.can_grow(model, module.path) else None


def _is_shared(model: Model, name: cst.Name) -> bool:
    return name.value == _SHARED and type(model.tree.parent(name)) is cst.ImportAlias


def reads_of(model: Model, bindings: list[Binding]) -> list[cst.Name]:
    targets = (each.target for each in bindings if type(each.target) is cst.Name)
    return [read for target in targets for read in model.reads_outside_kernels(target)]


def _is_triton(model: Model, node: cst.CSTNode) -> bool:
    return (model.qualified_name(node) or "").startswith("triton")


def _may_run_on_load(model: Model, node: cst.CSTNode, depth: int = 0) -> bool:
    """A script's own work is not part of loading it."""
    if model.is_evaluated_on_load(node):
        return not model.is_script() or not model.tree.enclosing(node, cst.If)
    function = model.function_of(node)
    if type(function) is not cst.FunctionDef or depth > _MOST_CALLS:
        return False
    calls = (each for each in model.references(function) if _is_called(model, each))
    return any(not _is_work_of_script(model, each) and _may_run_on_load(model, each, depth + 1) for each in calls)


def _is_called(model: Model, node: cst.CSTNode) -> bool:
    return bool(model.call_of(node)) or type(model.tree.parent(node)) is cst.Decorator


def _is_work_of_script(model: Model, called: cst.CSTNode) -> bool:
    """A call at a script's top level, unless it gathers the configurations for a kernel."""
    if not model.is_script() or model.function_of(called) or model.tree.enclosing(called, cst.Decorator):
        return False
    return not model.tree.enclosing(called, cst.Assign) or "config" not in last_name(called).lower()


def _declaration(model: Model, read: cst.Name) -> str | None:
    """The name of the declaration that a use at load makes, if any. Refuses a use that a stand-in cannot bear."""
    node: cst.BaseExpression = read
    while type(parent := model.tree.parent(node)) is cst.Attribute:
        node = parent
    member = (model.qualified_name(node) or "").rpartition(".")[2]
    is_called = _is_called(model, node)
    is_declaration = member in _DECLARATIONS and _is_triton(model, node)
    if member.startswith("__") or (is_called and not is_declaration) or not _is_only_held(model, node):
        raise NoFixError(f"`{model.tree.code(node)}` is needed as the module loads")
    return member if is_called else None


def _is_only_held(model: Model, node: cst.BaseExpression) -> bool:
    """Whether any object will do for what `node` gives, or for the kernel that it decorates."""
    value = model.call_of(node) or node
    values = [value]
    if type(decorator := model.tree.parent(value)) is cst.Decorator:
        kernel = model.tree.parent(decorator)
        assert isinstance(kernel, cst.FunctionDef | cst.ClassDef)
        if not all(_is_triton(model, each.decorator) for each in kernel.decorators):
            return False
        values = [*model.reads(kernel.name)]
    uses = (use for each in values for use in model.forward(each).uses)
    return all(_only_holds(model, use) for use in uses if model.is_evaluated_on_load(use))


def _only_holds(model: Model, use: cst.BaseExpression) -> bool:
    parent = model.tree.parent(use)
    if passed := model.passed_to(use):
        return _is_triton(model, passed[0].func) or last_name(passed[0]) in ("append", "dict", "partial")
    if type(parent) is cst.Subscript and parent.value is use:
        return model.is_script()  # a launch
    if type(parent) is cst.Call:
        return _is_triton(model, use)
    return isinstance(parent, _HOLDERS)

from collections.abc import Iterator, Sequence

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.facts.conventions import says
from accel_lint.facts.tables import table
from accel_lint.python.model import Magic, Model
from accel_lint.python.syntax.nodes import argument, last_name, receiver, string, string_start, text_of
from accel_lint.rule import Example, Hazard, rule

_VARIABLE = "CUDA_VISIBLE_DEVICES"


@rule(
    "ACC303",
    "vendor-env-var",
    nodes=[cst.SimpleString, cst.FormattedString, cst.Arg, Magic],
    triggers=[_VARIABLE, "cuda_visible_devices"],
    targets=NOT_CUDA,
    causes=Model.once_for_function("visible devices"),
    examples=[
        Example(
            """
            def limit(env, cards):
                env["CUDA_VISIBLE_DEVICES"] = cards
            """,
            """
            def limit(env, cards):
                for name in ("CUDA_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", "ASCEND_RT_VISIBLE_DEVICES"):
                    env[name] = cards
            """,
        )
    ],
)
def vendor_env_var(node: cst.SimpleString | cst.FormattedString | cst.Arg | Magic, model: Model) -> Iterator[Hazard]:
    """Devices chosen or counted through `CUDA_VISIBLE_DEVICES` alone.

    ROCm honours it. XPU reads `ZE_AFFINITY_MASK`, Ascend `ASCEND_RT_VISIBLE_DEVICES` and Gaudi
    `HABANA_VISIBLE_MODULES`. A file that names one of those too is not reported, nor is a value that is only logged.
    """
    if isinstance(node, Magic):
        is_used = node.variable is not None and node.variable.text == _VARIABLE
    elif isinstance(node, cst.Arg):
        call = model.tree.parent(node)
        is_used = last_name(node.keyword) == _VARIABLE or (
            last_name(node.keyword).upper() == _VARIABLE and "env" in last_name(call)
        )
    elif string_start(node) == f"{_VARIABLE}=":
        is_used = _starts_command(model, node)
    else:
        is_used = string(node) == _VARIABLE and any(_is_key(model, use) for use in model.forward(node).uses)
    if is_used and not _names_another(model):
        message = f"Only NVIDIA and AMD GPUs follow `{_VARIABLE}`; use each backend's own, such as `ZE_AFFINITY_MASK`"
        if not isinstance(node, Magic):
            yield Hazard(node, message, model.hazard_targets(node) - _unaffected(_values_set(model, node)))
        elif node.variable:
            unaffected = _unaffected([node.value] * node.sets_variable)
            yield Hazard(node.variable.span, message, model.hazard_targets(model.node_beside(node)) - unaffected)


def _starts_command(model: Model, prefix: cst.BaseExpression) -> bool:
    """As `f"CUDA_VISIBLE_DEVICES={ids} {command}"`, in a file that runs commands."""
    while type(parent := model.tree.parent(prefix)) is cst.BinaryOperation and parent.left is prefix:
        prefix = parent
    is_shown = any(model.is_shown_as_text(each) or _is_logged(model, each) for each in model.forward(prefix).uses)
    return not is_shown and (bool(model.import_offsets(["subprocess"])) or model.is_called("os.system"))


def _values_set(model: Model, name: cst.CSTNode) -> list[str | None]:
    statement = model.tree.enclosing(name, cst.Assign)
    is_set = statement and model.changes_environment(statement) and not model.tree.contains(statement.value, name)
    return [*map(string, model.sources(statement.value))] if statement and is_set else []


def _unaffected(values: Sequence[str | None]) -> frozenset[str]:
    """A Mac and the CPU have no cards to choose between. But a value that hides all GPUs leaves a Mac its own."""
    return frozenset(() if not values else {"cpu"} if {"", "-1"} & {*values} else {"cpu", "mps"})


def _names_another(model: Model) -> bool:
    others = table("vocabulary")["lists"]["visibility-variables"]
    in_magics = [each.variable.text for each in model.magics() if each.variable]
    in_code = (text_of(each) for kind in (cst.Name, cst.SimpleString) for each in model.select(kind, *others))
    return any(each in others for each in (*in_magics, *in_code))


def _is_key(model: Model, use: cst.BaseExpression) -> bool:
    parent, passed = model.tree.parent(use), model.passed_to(use)
    if type(parent) is cst.DictElement:
        return parent.key is use and _VARIABLE not in model.public_names(parent.value)
    if (
        passed
        and last_name(passed[0]) in ("get", "getenv", "setdefault", "putenv", "pop", "setenv")
        and argument(passed[0], 0) is use
    ):
        access: cst.BaseExpression | None = passed[0]
    else:
        access = model.tree.enclosing(use, cst.Subscript) if type(parent) is cst.Index else None
    if access is None:
        return False
    uses = model.forward(access).uses
    return not uses or not all(_is_logged(model, each) for each in uses)


def _is_logged(model: Model, use: cst.BaseExpression) -> bool:
    passed = model.passed_to(use)
    return (
        bool(passed and says("remark", last_name(passed[0]), model.public_name(receiver(passed[0]) or passed[0])))
        or type(model.tree.parent(use)) is cst.FormattedStringExpression
    )

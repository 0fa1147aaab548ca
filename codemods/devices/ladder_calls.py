"""Make once the call that each branch of a ladder makes on its own vendor's module."""

import re
import textwrap

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.facts.machines import CUDA
from accel_lint.python.model import ApiUse, Arm, Branching, Model
from accel_lint.python.syntax.nodes import called, last_name, shape, string
from accel_lint.rule import Hazard, NoFixError, codemod

from ..runtime.runtime_calls import kinds_without_runtime
from ..toolkit import layout
from ..toolkit.rewrite import Rewrite
from . import decisions, picks
from .placement import placement_fix
from .widening import Widening

_ANY_VENDOR = cst.Name("vendor")
Calls = list[tuple[Arm, ApiUse]]


@codemod("device-ladder")
def device_ladder(hazard: Hazard, model: Model) -> Fix:
    if not isinstance(hazard.detail, Branching):
        raise NoFixError(f"the `{'match' if type(hazard.detail) is cst.Match else 'or'}` would have to be restructured")
    first: Branching = hazard.detail
    repeated = model.repeated_calls(first)
    if first in decisions.ladders_in(model):
        return placement_fix(model, first)
    if not repeated:
        raise NoFixError("no branch tests whether CUDA is there, so there is nothing to widen")
    if type(first) is not cst.If:
        raise NoFixError("the conditional expression would have to be restructured")
    rewrite, arms, calls = Rewrite(model), model.arms_of(first), next(iter(repeated.values()))
    rewrite.unsafe()
    ours = [arm for arm in arms if any(arm is each for each, _ in calls)]
    if len(ours) != len(calls):
        raise NoFixError("a branch makes the call more than once")
    subjects = {_subject(model, arm) for arm in ours}
    bodies = {tuple(_without_vendor(model, node, use.vendor) for node in arm.body) for arm, use in calls}
    if ours[-1].head is None:
        if calls[-1][1].vendor != "cuda":
            raise NoFixError("the last `else` is for another vendor")
        _generalise_fallback(rewrite, arms, ours[:-1] if len(bodies) == 1 else [])
    elif len(subjects) == 1 and (subject := subjects.pop()):
        _check_names(model, ours[0])
        condition = _condition(rewrite, subject, arms, [use for each in repeated.values() for _, use in each], first)
        holder = f"{rewrite.written('torch.get_device_module', first)}({subject.removesuffix('.type')})"
        if len(bodies) == 1:
            _keep_one_arm(rewrite, arms, ours, repeated, condition, holder)
        else:
            _hoist(rewrite, first, arms, calls, condition, holder)
    elif len(bodies) == 1 and all(picks.is_pure_probe(model, arm) for arm in ours):
        cuda = next((arm for arm in ours if arm.machines == CUDA), None)
        if cuda is None or cuda.head is None or any(arm.machines and arm not in ours for arm in arms):
            raise NoFixError("the ladder has no test for CUDA to widen, or a backend in it does something else")
        picks.remove_arms(rewrite, arms, [arm for arm in ours if arm is not cuda])
        widening = Widening(rewrite)
        widening.checks.removed.update(arm.head for arm in ours if arm.head)
        widening.open(cuda.head, cuda.body)
    else:
        raise NoFixError("the branches differ in more than the vendor")
    return rewrite.finish("Make the call once, for any accelerator")


def _generalise_fallback(rewrite: Rewrite, arms: list[Arm], needless: list[Arm]) -> None:
    """Let the CUDA code in the last `else` serve every accelerator, and drop the arms that did the same."""
    model, first, last = rewrite.model, arms[0].head, arms[-2].head
    assert type(first) is cst.If and last is not None
    Widening(rewrite).port(arms[-1].body, proves_machine=False)
    is_one_statement = all(arm.head and arm.head.orelse for arm in arms[:-1])
    # An arm that stays and comes later could catch what a dropped one took.
    if not is_one_statement or not needless or needless != arms[-1 - len(needless) : -1]:
        return
    if needless[0].head is not first:
        picks.remove_arms(rewrite, arms, needless)
        return
    assert type(last.orelse) is cst.Else
    body = layout.whole_lines(model, arms[-1].body[0], last.orelse.body)
    is_spread = any(mark in model.source.text[slice(*body)] for mark in ('"""', "'''", "\\\n"))
    if is_spread or type(last.orelse.body) is not cst.IndentedBlock:
        return
    start, indent = layout.whole_lines(model, first).start, model.outline.indent_at(model.tree.span(first).start)
    rewrite.release(first)
    rewrite.edit(start, body.start, "")
    rewrite.change(body, lambda text: textwrap.indent(textwrap.dedent(text), indent))


def _subject(model: Model, arm: Arm) -> str | None:
    """The `x` of `x == "cuda"`."""
    test = arm.head.test if arm.head else None
    if type(test) is cst.Comparison and len(test.comparisons) == 1 and type(test.comparisons[0].operator) is cst.Equal:
        literal = model.device_literal(test.comparisons[0].comparator)
        return model.tree.code(test.left) if literal and literal.ordinal is None else None
    return None


def _check_names(model: Model, arm: Arm) -> None:
    """A name such as "auto" passed all the branches by, and has no module."""
    subject = cst.ensure_type(arm.head and arm.head.test, cst.Comparison).left
    for other, origin in model.origins(subject):
        if string(origin) and not other.device_literal(origin):
            raise NoFixError(f"`{model.tree.code(subject)}` may be {other.tree.code(origin)}, which is no device type")


def _without_vendor(model: Model, node: cst.CSTNode, vendor: str) -> object:
    parts: list[cst.BaseExpression] = model.tree.descendants(node, cst.Name, cst.Attribute)
    return shape(node, {each: _ANY_VENDOR for each in parts if last_name(each) == vendor})


def _condition(rewrite: Rewrite, subject: str, arms: list[Arm], uses: list[ApiUse], at: cst.CSTNode) -> str:
    """Every device type but those that lack the call, or have a branch that does something else."""
    vendors = {use.vendor for use in uses}
    targets = [target for target in rewrite.model.settings.target if target not in ("rocm", "cpu")]
    lacking = [each for each in targets if each not in vendors and any(each not in use.entry.on for use in uses)]
    tested = (re.findall(r"""["'](\w+)["']""", rewrite.code(arm.head.test)) for arm in arms if arm.head)
    others = [kind for kinds in tested for kind in kinds if kind not in vendors]
    idle = [kind for kind in kinds_without_runtime(rewrite.model) if kind not in vendors]
    listed = ", ".join(f'"{kind}"' for kind in dict.fromkeys([*idle, *lacking, *others]))
    return f"{subject} not in {rewrite.written(f'({listed})', at)}"


def _keep_one_arm(
    rewrite: Rewrite, arms: list[Arm], ours: list[Arm], repeated: dict[str, Calls], condition: str, holder: str
) -> None:
    kept = ours[0]
    assert kept.head is not None
    rewrite.replace(kept.head.test, condition)
    for arm, use in (each for calls in repeated.values() for each in calls):
        if arm is kept:
            rewrite.replace(use.node, f"{holder}.{use.name}")
    picks.remove_arms(rewrite, arms, ours[1:])


def _hoist(rewrite: Rewrite, first: cst.If, arms: list[Arm], calls: Calls, condition: str, holder: str) -> None:
    model = rewrite.model
    if len({_without_vendor(model, use.call or use.node, use.vendor) for _, use in calls}) != 1:
        raise NoFixError("the branches pass different arguments")
    position = next((at for at in (0, -1) if all(called(arm.body[at]) is use.call for arm, use in calls)), None)
    if position is None or arms[0] is not calls[0][0]:
        raise NoFixError("the call is in the middle of a branch, or its result is used")
    are_separate = model.neighbour(first, 1) in [arm.head for arm in arms if arm.head]
    if position and are_separate:
        raise NoFixError("the branches are separate statements")
    is_emptied = not are_separate and all(_is_idle(model, each, calls) for arm in arms for each in arm.body)
    for arm, _ in () if is_emptied else calls:
        line = layout.own_line(model, arm.body[position])
        if len(arm.body) > 1:
            rewrite.remove_lines(line)
        elif arm is arms[-1] and type(arm.head) is cst.If and type(model.tree.parent(arm.head)) is cst.If:
            start, end = layout.whole_lines(model, arm.head)
            rewrite.edit(start - 1, end, "")
        else:
            rewrite.replace(arm.body[0], "pass")
    use, indent = calls[0][1], model.outline.indent_at(model.tree.span(first).start)
    assert use.call is not None
    arguments = model.source.text[model.tree.span(use.node).end : model.tree.span(use.call).end]
    code = f"{indent}if {condition}:\n{indent}{layout.indent_unit(model)}{holder}.{use.name}{arguments}"
    form = "{1}" if is_emptied else "{0}\n{1}" if position else "{1}\n{0}"
    rewrite.change(layout.whole_lines(model, first), lambda text: form.format(text, code))


def _is_idle(model: Model, statement: cst.CSTNode, calls: Calls) -> bool:
    """Whether a branch has no use for it once the call is made elsewhere."""
    if type(statement) is cst.ImportFrom:
        names = (each for each in model.tree.descendants(statement, cst.Name) if model.binding_at(each))
        reads = (read for each in names for read in model.reads(each))
        return all(any(model.tree.contains(use.node, each) for _, use in calls) for each in reads)
    return type(statement) is cst.Pass or any(called(statement) is use.call for _, use in calls)

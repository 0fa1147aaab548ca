"""Open one gate of a port, with the flags that it reads and the code behind it."""

from functools import partial

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.facts.machines import CPU
from accel_lint.python.model import ANY_ACCELERATOR, Branching, Gate, Holder, Model
from accel_lint.python.syntax.nodes import atoms, elements, string
from accel_lint.rule import NoFixError

from ..toolkit import layout
from ..toolkit.rewrite import Rewrite
from . import closed_sets, decisions, followers, needless_guards, picks
from .origins import cuda_side
from .widening import Widening


def open_gate(model: Model, gate: Gate) -> Fix:
    if gate.keeps_out == CPU:
        return _remove(model, gate)
    if gate.obstacle:
        raise NoFixError(f"{gate.obstacle} is for CUDA only")
    if gate.refuses and (checker := model.checker_handed_on(gate.holder)):
        raise NoFixError(f"`{checker}` is handed on, and may guard code that only CUDA runs")
    if gate.refuses and _follows_arm_for_cuda(model, gate.holder):
        raise NoFixError("those that it lets past would also miss the branch for CUDA ahead of it")
    holder, rewrite = gate.holder, Rewrite(model)
    chains = [model.first_of_chain(holder)] if isinstance(holder, Branching) else []
    own_branches = decisions.kinds_with_branches(model, chains)
    widening = Widening(rewrite, own_branches, moves_program=True)
    rewrite.unsafe()
    is_whole = isinstance(holder, Branching) and (
        picks.rewrite_whole(rewrite, holder, own_branches) or needless_guards.drop(rewrite, holder)
    )
    if not is_whole:
        widening.opened.add(holder)
        if isinstance(holder, Holder):
            widening.port_what_is_picked(holder, gate.truth)
        lists = [each for atom, _ in atoms(gate.test) if (each := _listed_types(atom))]
        for listed in lists:
            kind = rewrite.spell_built_type(listed[-1])
            start, end = model.span(listed[-2]).end, model.span(listed[-1]).start
            gap = f"\n{model.outline.indent_at(end)}" if "\n" in model.source.text[start:end] else " "
            rewrite.transform(listed[-1], partial("{1},{0}".format, gap + kind))
        tested = (atom.left for atom, _ in atoms(gate.test) if type(atom) is cst.Comparison and _listed_types(atom))
        for binding in (each for name in tested if type(name) is cst.Name for each in model.reaching(name)):
            for read in model.reads(binding.target) if type(binding.target) is cst.Name else ():
                followers.check_libraries(model, read)
        proves_machine = widening.open_test(gate.test, () if gate.refuses else gate.region)
        if not rewrite.has_changes:
            raise NoFixError("it asks for more than whether CUDA is there")
        widening.port([gate.test, *gate.region], proves_machine)
        if isinstance(holder, Holder):
            widening.open_agreeing(holder)
    for picked in (each for first in chains for each in model.picks(first)):
        if picked.literal and picked.literal.kind == "cuda":
            followers.check_libraries(model, picked.value)
            followers.provide_for_others(widening, model, picked.value)
    for first in chains:
        closed_sets.check(model, first)
    return rewrite.finish("Let any accelerator in, and port what is behind this")._replace(opens_gate=True)


def _follows_arm_for_cuda(model: Model, holder: cst.CSTNode) -> bool:
    earlier = model.tree.parent(holder)
    if type(earlier) is not cst.If or earlier.orelse is not holder:
        return False
    return cuda_side(model, earlier) is True or _follows_arm_for_cuda(model, earlier)


def _listed_types(atom: cst.BaseExpression) -> list[cst.BaseExpression]:
    """The items of `kind in ("cuda", "xpu")`."""
    listed = elements(atom.comparisons[0].comparator) if type(atom) is cst.Comparison else []
    return listed if len(listed) > 1 and "cuda" in map(string, listed) else []


def _remove(model: Model, gate: Gate) -> Fix:
    holder, rewrite = gate.holder, Rewrite(model)
    is_whole = type(holder) is cst.If and not holder.orelse and type(model.tree.parent(holder)) is not cst.If
    found = model.condition(gate.test)
    if not (is_whole or type(holder) is cst.Assert) or (found if gate.truth else ~found) != ANY_ACCELERATOR:
        raise NoFixError("it does more than refuse the CPU")
    line = holder if is_whole else layout.own_line(model, holder)
    rewrite.unsafe()
    if model.neighbour(line, 1) or model.neighbour(line, -1):
        rewrite.remove_lines(line)
    else:
        rewrite.replace(holder, "pass")
    return rewrite.finish("Let the CPU in")._replace(opens_gate=True)

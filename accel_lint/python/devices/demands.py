"""Code that raises or is skipped unless `torch.cuda.is_available()`: is it written for CUDA, or only kept to it?"""

import re
from typing import TYPE_CHECKING

import libcst as cst

from accel_lint.python.devices import ladders
from accel_lint.python.devices.literals import device_literal, literal_in
from accel_lint.python.devices.positions import is_device_name
from accel_lint.python.devices.sites import Tie, is_only_a_label, sites_in
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import STRINGS, last_name, words

if TYPE_CHECKING:
    from accel_lint.python.syntax.module import Module

# Found in the text, which spares parsing most tests.
_PLAINLY_ON_CUDA = re.compile(r"""\.cuda\(\)|device ?= ?["']cuda["'](?! if)""")


@memoized(True)
def is_written_for_cuda(module: "Module", scope: cst.CSTNode) -> bool:
    """Whether the function, class or file behind the demand has a use for it.

    A test or a library that goes on to name CUDA as its device means it. A script does that anyway.
    """
    if not module.is_in_package and not module.mentions("def test") and module.is_script:
        return any(site.tie in (Tie.CUDA_ONLY, Tie.KERNEL) for site in sites_in(module, [scope]))
    is_named_so = type(scope) is cst.FunctionDef and "cuda" in words(scope.name.value)
    if is_named_so or next(module.outline.live_matches(_PLAINLY_ON_CUDA, module.tree.span(scope)), None):
        return True
    sites = sites_in(module, [scope])
    has_other_ties = any(site.tie not in (Tie.API, Tie.LITERAL) and not is_only_a_label(site) for site in sites)
    return has_other_ties or _spells_cuda(module, scope) or _takes_cuda_from_outside(module, scope)


def _spells_cuda(module: "Module", scope: cst.CSTNode) -> bool:
    """Other than to compare a device with it, or to fall back on the CPU without it."""
    literals = filter(None, (device_literal(module, each) for each in module.tree.descendants(scope, *STRINGS)))
    return any(
        literal.kind == "cuda"
        and type(module.tree.parent(literal.whole)) is not cst.ComparisonTarget
        and not ladders.is_part_of_chain(module, literal.node)
        for literal in literals
    )


def _takes_cuda_from_outside(module: "Module", scope: cst.CSTNode) -> bool:
    """As with a global `DEVICE = "cuda"`, or a `self.device` from `setUp`."""
    for node in module.tree.descendants(scope, cst.Name, cst.Attribute):
        assert isinstance(node, cst.Name | cst.Attribute)
        if is_device_name(last_name(node)) and (isinstance(node, cst.Attribute) or scopes.is_variable(module, node)):
            literals = filter(None, (literal_in(module, source) for source in flow.sources(module, node)))
            if {each.kind for each in literals} == {"cuda"}:
                return True
    return False

from collections.abc import Iterator

from accel_lint.core.errors import unknown
from accel_lint.engine.registry import registry
from accel_lint.engine.suppression import Directive
from accel_lint.rule import Example, Hazard, Rule, rule


@rule(
    "ACC002",
    "unused-suppression",
    targets=frozenset(),
    examples=[Example("x = x.to(device)  # accel-lint: ignore[cuda-method]", "x = x.to(device)", fixed=True)],
)
def unused_suppression(directive: Directive, selected: list[Rule]) -> Iterator[Hazard]:
    """An `accel-lint: ignore` comment that hides nothing, or names no rule.

    A stale comment would hide the next real finding on its line. A rule that is not selected is given the benefit of
    the doubt, and a comment that hides what only a port reports is in use.
    """
    if not directive.is_own or directive.names is None:
        return
    known = registry().by_name
    misspelt = [name for name in directive.names if name not in known]
    unused = [name for name in directive.names if name not in directive.used and known.get(name) in selected]
    if not directive.names:
        yield Hazard(directive.span, "This comment names no rule; write `ignore[rule-name]`", detail=(directive, []))
    elif misspelt:
        message = f"This comment names an {unknown('rule', misspelt[0], known)}"
        yield Hazard(directive.span, message, detail=(directive, unused + misspelt))
    elif unused:
        yield Hazard(directive.span, f"This comment hides no {' or '.join(unused)} finding", detail=(directive, unused))

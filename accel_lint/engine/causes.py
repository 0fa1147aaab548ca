"""One cause, one finding. Checking, baselines and fixing go place by place, and a report merges the places."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace

from accel_lint.core.finding import Finding, Fix, Span, affecting
from accel_lint.core.rule import Rule
from accel_lint.core.targets import TARGETS
from accel_lint.engine.plan import EditPlan

Place = tuple[Rule, Span]


def leaders_of(causes: Mapping[Place, Iterable[Hashable]]) -> dict[Place, Place]:
    """The place that leads the finding of each: the root of what it stems from."""
    ordered = sorted(causes, key=lambda place: (place[1], place[0].code))
    holders: dict[Hashable, Place] = {place[1]: place for place in reversed(ordered)}
    parents: dict[Place, Place] = {}

    def root(place: Place) -> Place:
        while place in parents:
            place = parents[place]
        return place

    for place in ordered:
        for key in causes[place]:
            other = root(holders.setdefault(key, place))
            if other != root(place) and place not in parents:
                parents[place] = other
    return {place: root(place) for place in ordered}


def by_cause(findings: Iterable[Finding]) -> list[list[Finding]]:
    """The places of each cause, with the leading one first."""
    groups: dict[object, list[Finding]] = {}
    for index, finding in enumerate(findings):
        groups.setdefault(index if finding.cause is None else (finding.path, finding.cause), []).append(finding)
    return [sorted(places, key=lambda each: each.span.start != each.cause) for places in groups.values()]


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each cause, with its other places as `related`."""
    return sorted((as_one(*places) for places in by_cause(findings)), key=lambda finding: finding.sort_key)


def as_one(leader: Finding, *others: Finding) -> Finding:
    if not others:
        return leader
    targets = leader.targets
    if more := {target for each in others for target in each.targets}.difference(targets):
        targets = tuple(target for target in TARGETS if target in more or target in leader.targets)
    message = leader.message.removesuffix(affecting(leader.targets)) + affecting(targets)
    fix = leader.fix and _joined(leader.path, leader.fix, [each.fix for each in others if each.fix])
    return replace(leader, message=message, targets=targets, fix=fix, related=others)


def _joined(path: str, fix: Fix, others: list[Fix]) -> Fix:
    """With the other places' fixes that are as safe. One that collides with it is at a place that it rewrites too."""
    plan = EditPlan()
    taken = [each for each in dict.fromkeys([fix, *others]) if each.safe >= fix.safe and plan.add(path, each)]
    if len(taken) < 2:
        return fix
    return fix._replace(
        edits=tuple(dict.fromkeys(edit for each in taken for edit in each.edits)),
        torch=max((each.torch for each in taken if each.torch), default=None),
        renames=tuple(dict.fromkeys(pair for each in taken for pair in each.renames)),
        creates=tuple(dict.fromkeys(pair for each in taken for pair in each.creates)),
        released=tuple(dict.fromkeys(name for each in taken for name in each.released)),
    )

"""Let Lightning choose its accelerator, in code or in a configuration file."""

import re
from collections.abc import Iterable

import libcst as cst

from accel_lint.core.finding import Edit, Fix
from accel_lint.project.document import Document
from accel_lint.python.model import PROBE, Model
from accel_lint.python.syntax.nodes import argument, elements, string
from accel_lint.rule import Hazard, NoFixError, codemod
from accel_lint.scripts.structured import settings_of

from ..toolkit.defaults import choices_of
from ..toolkit.rewrite import Rewrite

_LISTS_GPUS = "`devices` lists GPUs, and the CPU takes only a number of processes"


def _check_auto(hazard: Hazard, document: Document, name: str, strategies: Iterable[str]) -> None:
    if {"cpu", "mps"}.isdisjoint(set(document.settings.target) & (hazard.targets or set())):
        raise NoFixError("`auto` does not know the target, and would silently train on the CPU")
    if any(re.search("(?i)fsdp|deepspeed|modelparallel", each) for each in strategies):
        raise NoFixError("the strategy needs a GPU too")
    if Model.compares_setting(document.project, "accelerator", name):
        raise NoFixError("the code tests the setting for this value")


@codemod("lightning-accelerator")
def auto_in_code(hazard: Hazard, model: Model) -> Fix:
    node, rewrite = hazard.node, Rewrite(model)
    if hazard.detail is None:
        raise NoFixError("what replaces `gpus` depends on the release of Lightning")
    auto = node.quote + "auto" + node.quote
    if hazard.detail.other_uses:
        raise NoFixError("the name is used for more than the trainer")
    _check_auto(hazard, model, string(node) or "", hazard.detail.strategies)
    if any(argument(call, None, "gpus") for call in hazard.detail.launchers):
        raise NoFixError("`gpus` would still ask for them, and what replaces it depends on the release of Lightning")
    devices = (argument(call, None, "devices") for call in hazard.detail.launchers)
    if any(isinstance(each, cst.List | cst.Tuple | cst.UnaryOperation) for each in devices):
        raise NoFixError(_LISTS_GPUS)
    if model.reach(node).within(PROBE.if_true.machines):
        node = model.tree.parent(node)
        if type(node) is not cst.IfExp or model.condition(node.test) not in (PROBE, ~PROBE):
            raise NoFixError("the choice does more than ask for CUDA")
        if {string(node.body), string(node.orelse)} != {"gpu", "cpu"}:
            raise NoFixError("the choice does more than name the accelerator")
        if type(node.test) is cst.Name:
            raise NoFixError("the flag may decide more than the accelerator")
    elif (option := model.option_call(node)) and (choices := choices_of(option)):
        if not elements(choices):
            raise NoFixError("the option's choices would have to change too")
        if "auto" not in map(string, elements(choices)):
            rewrite.transform(elements(choices)[-1], lambda text: f"{text}, {auto}")
    rewrite.replace(node, auto)
    rewrite.unsafe()
    return rewrite.finish("Let Lightning choose")


@codemod("device-in-config")
def auto_in_config(hazard: Hazard, document: Document) -> Fix:
    setting = hazard.detail
    if setting.keys[-1] != "accelerator":
        raise NoFixError("the code that reads the setting has to choose the value")
    settings = list(settings_of(document.project, document.source.path))
    users = (each for each in settings if each.span == setting.span)
    if setting.value not in ("gpu", "cuda") or any(each.keys[-1] != "accelerator" for each in users):
        raise NoFixError("the value is computed, or has other uses")
    devices = setting.table.get("devices", setting.table.get("gpus"))
    if isinstance(devices, list) or re.search("^-1$|,", str(getattr(devices, "value", devices))):
        raise NoFixError(_LISTS_GPUS)
    _check_auto(hazard, document, setting.value, (each.value for each in settings if "strategy" in each.keys))
    return Fix("Let Lightning choose", (Edit(setting.span.start, setting.span.end, "auto"),), safe=False)

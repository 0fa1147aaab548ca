"""Edit one value in a configuration or packaging file, and leave the rest of its text as it is."""

import re

from accel_lint.core.finding import Edit, Fix
from accel_lint.project.document import Document
from accel_lint.python.model import Model
from accel_lint.rule import Hazard, NoFixError, codemod
from accel_lint.scripts.structured import settings_of


@codemod("device-in-config")
def accelerator_auto(hazard: Hazard, document: Document) -> Fix:
    setting = hazard.detail
    if setting.keys[-1] != "accelerator":
        raise NoFixError("the code that reads the setting has to choose the value")
    users = (each for each in settings_of(document.project, document.source.path) if each.span == setting.span)
    if setting.value not in ("gpu", "cuda") or any(each.keys[-1] != "accelerator" for each in users):
        raise NoFixError("the value is computed, or has other uses")
    devices = setting.table.get("devices", setting.table.get("gpus"))
    if isinstance(devices, list) or str(getattr(devices, "value", devices)) == "-1":
        raise NoFixError("`devices` lists GPUs, and the CPU takes only a number of processes")
    if Model.compares_setting(document.project, "accelerator", setting.value):
        raise NoFixError("the code tests the setting for this value")
    return Fix("Let Lightning choose", (Edit(setting.span.start, setting.span.end, "auto"),), safe=False)


@codemod("cuda-torch-source")
def mark_source(hazard: Hazard, document: Document) -> Fix:
    if not hazard.detail.takes_marker:
        raise NoFixError("where macOS is to get torch from is a decision")
    text, (start, end) = document.source.text, hazard.detail.span
    line = document.source.line_at(start)
    before, marker = text[line.start : start], "marker = \"sys_platform != 'darwin'\""
    if not re.search(r"""index\s*=\s*["']$""", before):
        raise NoFixError("the entry is written in an unusual way")
    if "{" in before:
        edit = Edit(end + 1, end + 1, f", {marker}")
    else:
        edit = Edit(line.end, line.end, f"\n{before.rpartition('index')[0]}{marker}")
    return Fix("Leave macOS to the default index", (edit,), safe=False)

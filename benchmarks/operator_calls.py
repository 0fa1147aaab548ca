"""Write to a JSON file the tree of ATen operators that each of torch's public functions runs on torch's own samples.

operator_tables.py runs this with each release of torch. It imports nothing of accel-lint's.
"""

import json
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

torch: Any = import_module("torch")
_SAMPLES = 40


def _tree(event: Any) -> list[Any]:
    return [event.name.removeprefix("aten::"), [_tree(child) for child in event.cpu_children]]


def _runs(entry: Any) -> Iterator[list[Any]]:
    samples = list(entry.sample_inputs("cpu", torch.float32))
    for sample in islice(samples, 0, None, len(samples) // _SAMPLES + 1):
        if isinstance(sample.input, torch.Tensor) and not sample.input.numel():
            continue  # many operators return early on these
        with torch.autograd.profiler.profile() as profile:
            entry(sample.input, *sample.args, **sample.kwargs)
        yield [_tree(event) for event in profile.function_events if event.cpu_parent is None]


def main() -> None:
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    functions: dict[str, Any] = defaultdict(lambda: {"runs": [], "aliases": [], "is_method": False})
    for entry in import_module("torch.testing._internal.common_methods_invocations").op_db:
        if torch.float32 in entry.supported_dtypes("cpu") and not entry.name.startswith("jiterator"):
            functions[entry.name]["runs"] += _runs(entry)
            functions[entry.name]["aliases"] += (alias.name for alias in entry.aliases)
            functions[entry.name]["is_method"] |= entry.method_variant is not None
    Path(sys.argv[1]).write_text(json.dumps({"folder": torch.__path__[0], "functions": functions}), "utf-8")


if __name__ == "__main__":
    main()

"""Which of torch's functions a backend has no kernel for, by release."""

from functools import cache

from accel_lint.core.targets import Release, release
from accel_lint.facts.tables import table


@cache
def _listed_names() -> dict[str, str]:
    """A layer goes by its function: `nn.CTCLoss` calls `ctc_loss`."""
    names = table("operators")["functions"]
    layers = {name.replace(".functional", "").replace("_", ""): name for name in names if ".functional." in name}
    return layers | {name: name for name in names}


@cache
def words_of_operators() -> frozenset[str]:
    """The last part of every listed name in lower case, as a function, its in-place form or a layer spells it."""
    return frozenset(name.rpartition(".")[2].lower() + end for name in _listed_names() for end in ("", "_"))


def release_read(backend: str, wanted: Release) -> str | None:
    """What a later release lacks, an earlier one lacked too. Gaudi's table is too old to speak for later ones."""
    read = table("operators")["releases"][backend]
    return next((str(each) for each in read if release(each) >= wanted), None if backend == "hpu" else read[-1])


def _row(name: str) -> dict[str, dict[str, list[str]]]:
    is_layer = name.startswith("torch.nn.") and not name.islower()
    listed = _listed_names().get(name.lower() if is_layer else name.removesuffix("_"))
    row: dict[str, dict[str, list[str]]] = table("operators")["functions"].get(listed, {})
    return row


def is_listed(name: str) -> bool:
    return bool(_row(name))


def lacking(name: str, outcome: str, wanted: Release) -> dict[str, str]:
    """The backends on which `torch.linalg.eig` or `Tensor.qr` "raises" or "falls-back", each with the release read."""
    read = {backend: release_read(backend, wanted) for backend in _row(name)}
    return {backend: each for backend, each in read.items() if each and each in _row(name)[backend].get(outcome, ())}

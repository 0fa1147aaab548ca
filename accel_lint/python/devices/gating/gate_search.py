"""Which tests may be gates. It goes by the text of their branches, and only selects."""

import re

from accel_lint.facts.conventions import says
from accel_lint.python.semantic.names import ACCELERATOR_WORD, CUDA_WORD
from accel_lint.python.syntax.memo import remembered
from accel_lint.python.syntax.module import Module

GATE_TRIGGERS = (
    r"(?i:cuda|gpu|nvidia|nccl)",
    r"(?i:rocm|hip\b|xpu|npu(?!t)|hpu|mps\b)",
    r"available",
    r"device_count",
    r"""cpu["']""",
    r"capab",
)
_OF_DATA = r"(?:isinstance|issubclass|len|callable|type|all|any|int|abs|set|tuple|list|(?:torch|np|os)\.[\w.]+)\s*\("
_LONGEST_TEST = 2000  # for each test in a huge statement, looking further would take quadratic time
_A_FLAG = (
    rf"\b(?:.{{0,{_LONGEST_TEST}}}?\b(?:and|or)\b)??(?:[ \t(]|not\b)+"
    rf"(?!not\b|{_OF_DATA})[\w.]+[ \t]*(?:[():,\n]|(?:else|and|or)\b)"
)
_IN_A_LIST = rf"\b.{{0,{_LONGEST_TEST}}}?\sin\s+\w+[ \t)]*[:,\n]"
_STATEMENT = re.compile(r"[ \t]*(?:el)?if\b")
_SEVERAL_TESTS = re.compile(r"\b(?:and|or)\b")
_MAY_REFUSE = re.compile(r"raise\b|assert\b|(?:exit|quit|skip|skipTest|fail|error)\s*\(")
_RAISES_NEXT = re.compile(r"\s*raise\b")
_MAY_LEAVE = re.compile(r"return\b|continue\b|break\b")
_MAY_BE_MISSED = re.compile(
    r"cpu|gpu|device|half|[fb][pf]16|float16|amp(?![a-z])|autocast|scaler|generator|pin_memory|map_location"
    r"|(?:\.\s*to|load)\s*\("
)


@remembered
def flags_of_gates(module: Module) -> list[int]:
    """Where the file tests a flag or predicate, which may stand for a probe under any name, or a named list."""
    may_list_devices = module.mentions("cuda") or module.mentions("DEVICE")
    tail = f"(?:{_A_FLAG}|{_IN_A_LIST})" if may_list_devices else _A_FLAG
    asserts, tests = (
        [match.start() for match in re.finditer(keyword + tail, module.outline.masked)] for keyword in ("assert", "if")
    )
    return asserts + [at for at in tests if not module.tree.is_lazy or _may_matter(module, at)]


def _may_matter(module: Module, offset: int) -> bool:
    """Whether a test may refuse those who fail it, or make them go without something. Judging one is costly."""
    masked, (start, end) = module.outline.masked, module.outline.logical_line(offset)
    if end - start > _LONGEST_TEST or (_SEVERAL_TESTS.search(masked, offset, end) and "not" in masked[offset:end]):
        return True
    if _STATEMENT.match(masked, start):
        indent = len(module.outline.indent_at(module.outline.logical_line_start(offset)))
        end = _end_of(masked, end, rf"[ \t]{{0,{indent}}}(?!el(?:se|if)\b)")
        if _MAY_REFUSE.search(masked, start, end) or _RAISES_NEXT.match(masked, end):
            return True
        if _MAY_LEAVE.search(masked, start, end):
            end = _end_of(masked, end, rf"[ \t]{{0,{indent - 1}}}") if indent else len(masked)
    if _MAY_BE_MISSED.search(module.source.text[start:end].lower()):
        return True
    around = ["", *module.tree.definitions_around(offset)][-1]
    return around in _tied(module) or says("half-precision", around)


def _end_of(masked: str, start: int, line_start: str) -> int:
    found = re.compile(rf"\n{line_start}\S").search(masked, start)
    return found.start() if found else len(masked)


@remembered
def _tied(module: Module) -> set[str]:
    """The definitions that name a backend's runtime, or another such definition. "" is the top level."""
    pending = module.offsets_in(module.tree.root, CUDA_WORD, ACCELERATOR_WORD, r"(?i:nccl)")
    found = {""} if pending else set()
    for offset in pending:  # which grows meanwhile
        for name in set(module.tree.definitions_around(offset)) - found:
            found.add(name)
            pending += module.outline.word_offsets(name)
    return found

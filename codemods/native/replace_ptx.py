"""Give ROCm plain C++ for a statement of PTX that is one approximate function."""

import re

from accel_lint.core.finding import Edit
from accel_lint.native import lexing
from accel_lint.native.nvidia_only import Assembly
from accel_lint.rule import NoFixError

from .repair import Repair

_FUNCTIONS = {"ex2": "exp2f", "lg2": "log2f", "rcp": "__frcp_rn", "rsqrt": "rsqrtf", "sqrt": "sqrtf"}
_FUNCTIONS |= {"sin": "sinf", "cos": "cosf", "tanh": "tanhf"}
_INSTRUCTION = re.compile(rf"[\s{{]*({'|'.join(_FUNCTIONS)})\.approx(?:\.ftz)?\.f32\s+%0\s*,\s*%([01])\s*;[\s}}]*")
_OPERAND = re.compile(r'"( +)"\s*\(')


def _plain(repair: Repair, assembly: Assembly) -> str:
    file, (start, end) = repair.file, assembly.statement
    colon = file.code.find(":", start, end)
    found = list(_OPERAND.finditer(file.code, colon, end)) if colon >= 0 else []
    constraints = [file.text[slice(*each.span(1))] for each in found]
    operands = [file.text[each.end() : lexing.bracketed(file.code, each.end() - 1)[1] - 1].strip() for each in found]
    if assembly.text.strip() == "trap;":
        return "__builtin_trap();"
    instruction = _INSTRUCTION.fullmatch(assembly.text.removesuffix(" ".join(constraints)))
    if not instruction or (constraints, instruction[2]) not in ((["=f", "f"], "1"), (["+f"], "0")):
        raise NoFixError("the PTX has no plain C++ that is known to do the same")
    if len(operands) == 1 and re.search(r"\+\+|--|=|\w\s*\(", operands[0]):
        raise NoFixError("the operand would be evaluated twice")
    return f"{operands[0]} = {_FUNCTIONS[instruction[1]]}({operands[-1]});"


def replace_ptx(repair: Repair, assembly: Assembly) -> str:
    file, statement = repair.file, assembly.statement
    plain = _plain(repair, assembly)
    start = file.code.rfind("\n", 0, statement.start) + 1
    rest = re.compile(r"\s*;[ \t]*\n").match(file.code, statement.end)
    indent = file.text[start : statement.start]
    if not rest or indent.strip() or file.directive_at(statement.start):
        raise NoFixError("the statement shares its lines, so no `#ifdef` can go round it")
    lines = file.text[start : rest.end()]
    repair.edits.append(Edit(start, rest.end(), f"#ifdef __HIPCC__\n{indent}{plain}\n#else\n{lines}#endif\n"))
    repair.is_safe = False  # the result is more exact than NVIDIA's, and keeps subnormal values
    return "Use plain C++ on ROCm"

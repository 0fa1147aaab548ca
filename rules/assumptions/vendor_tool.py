import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.facts.machines import NVIDIA
from accel_lint.python.model import Magic, Model, decide
from accel_lint.python.syntax.nodes import STRINGS, is_constant, keyword, last_name, string_start
from accel_lint.rule import Example, Hazard, rule

_COMMAND = re.compile(r"(?:\S*/)?(nvidia-smi|nvcc)(?:\s|$)")
_LIBRARY = re.compile(r"(?:\S*/)?(lib(?:cuda|cudart|nvidia-ml)\.so)")
_FOLDER = re.compile(r"(/usr/local/cuda)\b")
_MISSING = frozenset({"OSError", "FileNotFoundError", "IOError", "EnvironmentError"})
_FAILED = frozenset({"CalledProcessError", "SubprocessError"})
_NVML_ERRORS = frozenset({"NVMLError", "NVMLError_LibraryNotFound"})
_RUNNERS = re.compile(
    r"subprocess\.(?:run|call|check_call|check_output|Popen)|os\.popen|asyncio\.create_subprocess_\w+"
)


@rule(
    "ACC304",
    "vendor-tool",
    nodes=[cst.Call, *STRINGS, Magic],
    triggers=[r"nvidia-(?:smi|ml)", r"nvcc\b", "nvmlInit", r"libcuda", r"/usr/local/cuda", r"CUDA_HOME\b"],
    examples=[
        Example(
            """
            import subprocess

            def driver():
                return subprocess.check_output(["nvidia-smi", "--version"], text=True)
            """,
            """
            import shutil
            import subprocess

            def driver():
                if not shutil.which("nvidia-smi"):
                    return ""
                return subprocess.check_output(["nvidia-smi", "--version"], text=True)
            """,
        )
    ],
)
def vendor_tool(node: cst.BaseExpression | Magic, model: Model) -> Iterator[Hazard]:
    """`nvidia-smi`, `nvcc`, NVML, `libcuda.so` or `/usr/local/cuda` where its absence is not handled.

    ROCm has none of them, although `torch.cuda.is_available()` is true there. Importing `pynvml` works anywhere: it is
    `nvmlInit` that fails, and not with an `ImportError`.
    """
    if isinstance(node, Magic):
        yield from _in_magic(model, node)
        return
    if type(node) is cst.Call:
        needs = [("NVML", node, _NVML_ERRORS)] if last_name(node) in ("nvmlInit", "nvmlInitWithFlags") else []
        needs += _joins_cuda_home(model, node)
    else:
        needs = list(_uses_of_text(model, node))
    for tool, call, errors in needs:
        reached = model.reach(call) & model.reach(node) & model.reach(call, asks_for_rocm=True)
        if not any(tool in str(each) for each in reached.known) and not _is_handled(model, call, errors):
            message = f"`{tool}` comes only with NVIDIA's software; test for it, or catch the error"
            yield Hazard(node, message, decide(reached, NVIDIA, model.settings.port).fails_on)


def _in_magic(model: Model, magic: Magic) -> Iterator[Hazard]:
    for program in magic.programs:
        if tool := _COMMAND.match(program.text):
            beside = model.node_beside(magic)
            reached = model.reach(beside) & model.reach(beside, asks_for_rocm=True)
            if not any(tool[1] in str(each) for each in reached.known):
                message = f"`{tool[1]}` comes only with NVIDIA's software; test for it first"
                yield Hazard(program.span, message, decide(reached, NVIDIA, model.settings.port).fails_on)


def _joins_cuda_home(model: Model, call: cst.Call) -> Iterator[tuple[str, cst.Call, frozenset[str]]]:
    """`CUDA_HOME` is None on ROCm."""
    if last_name(call) == "join" and call.args:
        if model.qualified_name(call.args[0].value) == "torch.utils.cpp_extension.CUDA_HOME":
            yield "CUDA_HOME", call, frozenset({"TypeError"})


def _is_handled(model: Model, node: cst.CSTNode, errors: frozenset[str]) -> bool:
    if model.handler_for(node, errors, may_raise=True):
        return True
    function = model.tree.enclosing(node, cst.FunctionDef)
    calls = model.calls_to(function) if function else []
    return bool(calls) and all(model.handler_for(call, errors) for call in calls)


def _through_command(model: Model, node: cst.BaseExpression) -> cst.BaseExpression | None:
    parent, passed = model.tree.parent(node), model.passed_to(node)
    whole = model.tree.parent(parent) if type(parent) is cst.Element else None
    if isinstance(whole, cst.List | cst.Tuple) and whole.elements[0] is parent:
        return whole
    if type(parent) is cst.Attribute and parent.attr.value in ("split", "format"):
        return model.call_of(parent)
    if isinstance(parent, cst.BinaryOperation | cst.ConcatenatedString):
        return parent
    return passed[0] if passed and last_name(passed[0]) in ("split", "join", "Path") else None


def _uses_of_text(model: Model, node: cst.BaseExpression) -> Iterator[tuple[str, cst.Call, frozenset[str]]]:
    text = string_start(node) or ""
    if (
        type(node) is cst.FormattedString
        and type(last := node.parts[-1] if node.parts else None) is cst.FormattedStringText
    ):
        text = text or last.value
    match = _COMMAND.match(text) or _LIBRARY.match(text) or _FOLDER.match(text)
    is_default = (passed := model.passed_to(node)) and last_name(passed[0]) in ("get", "getenv")
    for use in model.forward(node, _through_command).uses if match and not is_default else ():
        if match and (passed := model.passed_to(use)):
            call, function = passed[0], model.callee(passed[0])
            shell, check = keyword(call, "shell"), keyword(call, "check")
            if _RUNNERS.fullmatch(function) and not (shell and is_constant(shell.value, "True")):
                yield match[1], call, _MISSING | _FAILED if function == "os.popen" else _MISSING
            elif _RUNNERS.fullmatch(function) and ("check_" in function or check):
                yield match[1], call, _FAILED
            elif last_name(call) in ("CDLL", "LoadLibrary", "open", "listdir"):
                yield match[1], call, _MISSING

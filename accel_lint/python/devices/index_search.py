"""Where an index that is used as a device may arise. It follows names back through the text, and only selects."""

import builtins
import re
from keyword import iskeyword

from accel_lint.core.lexing import PYTHON_DEFINITION
from accel_lint.facts.conventions import says
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.outline import Outline

_POSITIONS = [
    re.compile(each)
    for each in (
        r"device\s*[=(](?!=)",
        r"map_location\s*=",
        r"to(?<!\wto)\s*\(",
        r"Generator\s*\(",
        r"torch\.load\s*\(",
    )
]
_PLAINLY_NO_INDEX = re.compile(r"(?:tl\.\w+|(?!self\.device)[\w.]+\.d(?:evice|type))\s*[,)]")
_TOKEN = re.compile(r"\w+(?:\s*\.\s*\w+)*|\S|\n")
_BOUND = re.compile(
    r"\s*(?::[^=\n,()]*(?:\[[^=]*\][^=\n,()]*)?)?:?=(?!=)|(?:[ \t)]*,[\w \t.,()*]{0,2000}|\s*\)\s*)=(?!=)"
)
_NEXT = re.compile(r"[ \t]*(.?)")
_IS_TENSOR = re.compile(r"\s*:\s*(?:Optional\[)?(?:torch\.)?Tensor\b")
_RETURN = re.compile(r"\breturn\b")
_HAND_BACK = {"int", "get", "pop", "getenv", "setdefault", "getattr"}
_OPERATORS = set(".[+-*/<>!=&|$")  # not `%`: a rank's remainder is an index still
_BEFORE_A_VALUE = {"", "(", ",", "or", "and", "else"}


@memoized()
def possible_origins(module: Module) -> dict[str, list[int]]:
    """The offsets of each such name or number."""
    search = _Search(module.outline)
    for match in (match for pattern in _POSITIONS for match in pattern.finditer(module.source.text)):
        if module.outline.masked[match.start()].isalpha() and not _PLAINLY_NO_INDEX.match(
            module.source.text, match.end()
        ):
            search.follow_values(match.end(), 1, skip="load" in match[0])
    return search.found


class _Search:
    def __init__(self, outline: Outline) -> None:
        self.found: dict[str, list[int]] = {}
        self._outline, self._text = outline, outline.masked
        self._is_bound: dict[str, bool] = {}

    def follow_values(self, start: int, count: int, skip: int = 0) -> None:
        """Follow `count` of the comma-separated expressions that begin at an offset."""
        shown = [True]  # for each level of brackets, whether a value there can be the whole expression's
        previous, in_test, is_inline = "", 0, self._outline.is_in_brackets(start)
        for token in _TOKEN.finditer(self._text, start):
            word = token[0]
            if word in "([{":
                shown.append(word == "(" and (previous in _BEFORE_A_VALUE or previous in _HAND_BACK))
            elif len(shown) == 1 and (word in ")]}" or (word == "\n" and not is_inline)):
                return
            elif word in ")]}":
                shown.pop()
            elif word == "," and len(shown) == 1:
                skip, count = skip - 1, count - (skip <= 0)
                if not count:
                    return
            elif word in ("if", "else") and all(shown):
                in_test += 1 if word == "if" else -1
            name = word.rpartition(".")[2].strip()
            if (
                name
                and all(shown)
                and max(skip, in_test) <= 0
                and previous in _BEFORE_A_VALUE
                and self._is_origin(token, name)
            ):
                self.found.setdefault(name, []).append(token.start())
            previous = previous if word == "\n" else name or word

    def _is_origin(self, token: re.Match[str], name: str) -> bool:
        after = (_NEXT.match(self._text, token.end()) or token)[1]
        if not name.replace("_", "a").isalnum() or after in _OPERATORS:
            return False
        if (
            name[0].isdigit()
            or iskeyword(name)
            or hasattr(builtins, name)
            or says("dtype", name)
            or token[0].startswith("torch.")
        ):
            return token[0].isdigit() or name.endswith("rank")
        if name in _HAND_BACK:
            return False
        is_own = token[0] in (name, f"self.{name}")
        is_bound = (is_own or name != "device") and self._follow_name(name)
        return name == "local_rank" or not ((is_own and is_bound) or (name == "device" and token[0] != name))

    def _follow_name(self, name: str) -> bool:
        """Follow what the file gives to a name. False if it may come from elsewhere."""
        if name not in self._is_bound:
            self._is_bound[name] = True
            kinds = {self._follow_mention(name, at) for at in self._outline.word_offsets(name) if self._text[at] != "$"}
            self._is_bound[name] = "bound" in kinds and "imported" not in kinds
        return self._is_bound[name]

    def _follow_mention(self, name: str, at: int) -> str:
        text, line = self._text, self._outline.logical_line_start(at)
        definition, bound = PYTHON_DEFINITION.match(text, line), _BOUND.match(text, at + len(name))
        if bound and not self._outline.is_in_brackets(bound.end()):
            targets = text[line : bound.end()]
            self.follow_values(
                bound.end(),
                1,
                skip=0 if ":" in targets or "(" in text[bound.end() : bound.end() + 2] else text.count(",", line, at),
            )
        elif bound and bound[0].lstrip()[0] in ":=" and (definition or ":=" in bound[0]):
            self.follow_values(bound.end(), 1)
        elif not definition:
            return "imported" if text.startswith(("from ", "import "), line) else ""
        if definition and definition[1] == name:
            for match in _RETURN.finditer(text, at, self._outline.block_end(line)):
                self.follow_values(match.end(), 1)
        elif definition and self._outline.follows(("(", ","), at) and not _IS_TENSOR.match(text, at + len(name)):
            self._follow_arguments(definition, name, at)
        return "bound"

    def _follow_arguments(self, definition: re.Match[str], word: str, parameter: int) -> None:
        before = re.sub(r"\[[^][]*(?:\[[^]]*\][^][]*)*\]|\([^()]*\)", "", self._text[definition.end() : parameter])
        position = before.count(",") - bool(re.match(r"\W*(?:self|cls)\b", before)) - before.count("/")
        owner = PYTHON_DEFINITION.match(self._text, self._text.rfind("\nclass ", 0, parameter) + 1)
        name = (owner if owner and definition[1] == "__init__" else definition)[1]
        for at in self._outline.word_offsets(name):
            after = _NEXT.match(self._text, at + len(name))
            if after and after[1] == "(" and not self._outline.follows(("def", "class"), at):
                named = re.compile(rf"\b{word}\s*=(?!=)").search(self._text, at, self._outline.logical_line(at).end)
                if named or "*" not in before:
                    self.follow_values((named or after).end(), 1, skip=0 if named else position)

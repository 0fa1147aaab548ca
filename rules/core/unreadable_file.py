from collections.abc import Iterable

from accel_lint.project.document import Document
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC001",
    "unreadable-file",
    targets=frozenset(),
    examples=[Example("def train(:\n    pass", "def train():\n    pass")],
)
def unreadable_file(node: object, document: Document) -> Iterable[Hazard]:
    """A file that cannot be read, decoded or parsed, or is over a limit.

    Nothing else in the file is checked; other files are. The limits are 8 MiB, and 100 levels of nested brackets in
    Python code that has to be analysed. Syntax newer than the running Python is fine. Where Python takes a statement
    that LibCST does not, only that statement is left out, and the file gets no fixes.

    The one fix, which is unsafe, renames the `async=` of torch's moves, if the file then parses.

    It is no syntax checker: in a Python file of over 8 KiB that has no finding, it sees only unbalanced brackets or
    quotes, a merge conflict, and errors in the statements that a rule reads.
    """
    return ()  # the engine reports it, as there is no document to run a rule on

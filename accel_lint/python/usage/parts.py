"""What each part of one file mentions: its top level, each function and each method. It is read from `ast`."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from accel_lint.core.lexing import join
from accel_lint.project.index import dotted_name, parse, parse_whole

NAME_OR_PATH = re.compile(r"[A-Za-z_][\w./:-]*")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_BLOCKS = ("body", "handlers", "orelse", "finalbody")
_HOLE = re.compile(r"\{[^{}]*\}|%s")
_FLAGS = {
    "eval": "evaluates",
    **dict.fromkeys(("globals", "exec"), "own names"),
    **dict.fromkeys(("import_module", "__import__"), "imports"),
    **dict.fromkeys(("spec_from_file_location", "SourceFileLoader", "run_path", "load_source"), "loads files"),
    **dict.fromkeys(("iter_modules", "walk_packages", "listdir", "scandir", "glob", "rglob", "iterdir"), "lists files"),
    "__subclasses__": "subclasses",
    "Fire": "own names, methods",
    **dict.fromkeys(("getmembers", "methodcaller", "dir"), "methods"),
}
_UNPICKLERS = frozenset({"torch.load", "pickle.load", "pickle.loads", "dill.load", "joblib.load"})
_OF_NETWORKS = frozenset({"eval", "train", "parameters", "modules", "requires_grad_"})


@dataclass(eq=False)
class Part:
    """A file's top level, a function, a method or a class. It takes in the definitions within a function."""

    name: str = ""
    rows: range = range(0)
    decorators: list[str] = field(default_factory=list)
    bases: list[str] | None = None
    """None unless it is a class. A metaclass is among them."""
    methods: list["Part"] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    """The dotted names that it reads, each as far as it goes."""
    members: set[str] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    """Those that could be a name or a path."""
    templates: set[str] = field(default_factory=set)
    """Strings that are put together at run time, with `*` for the rest."""
    flags: set[str] = field(default_factory=set)
    """The ways in which it gets at code without naming it."""


@dataclass(eq=False)
class File:
    top: Part = field(default_factory=Part)
    definitions: dict[str, list[Part]] = field(default_factory=dict)
    bound: dict[str, list[str]] = field(default_factory=dict)
    """What the imports bind, wherever they stand. Those of `*` are under it."""
    has_main_test: bool = False
    does_work: bool = False
    is_readable: bool = True

    @property
    def parts(self) -> list[Part]:
        """Its functions and classes."""
        return [each for parts in self.definitions.values() for each in parts]

    def imported_as(self, dotted: str) -> list[str]:
        """What a dotted name may stand for by the file's imports."""
        word, dot, rest = dotted.partition(".")
        starred = (each.removesuffix("*") + dotted for each in self.bound.get("*", ()) if word != "*")
        return [*(each + dot + rest for each in self.bound.get(word, ())), *starred]


def parts_of(text: str) -> File:
    tree = parse_whole(text)
    file = File(is_readable=tree is not None)
    if tree is None:  # what it uses is unknown, so every word counts
        file.top.strings.update(re.findall(r"\w+", text))
    loose = list(_split((tree or parse(text)).body, file, None))
    _scan(loose, file.top, file)
    file.has_main_test = any(_is_main_test(each) for each in loose)
    return file


def _is_main_test(node: ast.AST) -> bool:
    return type(node) is ast.Compare and "__name__" in map(dotted_name, [node.left, *node.comparators])


def _split(statements: Iterable[ast.AST], file: File, holder: Part | None) -> Iterator[ast.AST]:
    """Note the definitions, and yield what runs as the file loads."""
    for node in statements:
        if isinstance(node, (ast.ClassDef, *_FUNCTIONS)):
            part = Part(node.name, range(node.lineno, (node.end_lineno or node.lineno) + 1))
            part.decorators = [_head(each) for each in node.decorator_list]
            (holder.methods if holder else file.definitions.setdefault(node.name, [])).append(part)
            yield from node.decorator_list
            if type(node) is not ast.ClassDef:
                yield from (each for each in ast.iter_child_nodes(node.args) if type(each) is ast.Call)  # type: ignore[union-attr]
                _scan([node], part, file)
            elif holder:
                yield node
            else:
                given = [*node.bases, *(each.value for each in node.keywords)]
                part.bases = [_head(each) for each in given]
                _scan(given, part, file)
                yield from _split(node.body, file, part)
        elif isinstance(node, ast.If | ast.Try | ast.ExceptHandler):
            yield from filter(None, (getattr(node, "test", None), getattr(node, "type", None)))
            yield from _split((each for block in _BLOCKS for each in getattr(node, block, ())), file, holder)
        elif not (type(node) is ast.Assign and dotted_name(node.targets[0]) == "__all__"):
            file.does_work |= not holder and _is_work(node)
            if holder:  # as in `__call__ = run`
                holder.members.update(each.id for each in ast.walk(node) if type(each) is ast.Name)
            yield node


def _is_work(node: ast.AST) -> bool:
    return isinstance(node, ast.For | ast.While | ast.With) or (type(node) is ast.Expr and type(node.value) is ast.Call)


def _head(node: ast.expr) -> str:
    """The `a.b` of `a.b(c)` and `a.b[c]`."""
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return dotted_name(node)


def _scan(nodes: Iterable[ast.AST], part: Part, file: File) -> None:
    pending, unpickled, used_as_network = list(nodes), set[str](), set[str]()
    for node in pending:  # which grows meanwhile
        if type(node) is ast.Name:
            part.names.add(node.id)
        elif type(node) is ast.Attribute:
            name = dotted_name(node)
            part.members.update(name.split(".")[1:])
            if node.attr in _OF_NETWORKS:
                used_as_network.add(_origin(node.value))
            if name[0] == ".":
                pending.append(node.value)
            else:
                part.names.add(name)
        elif type(node) is ast.Constant:
            if type(node.value) is str and NAME_OR_PATH.fullmatch(node.value.lstrip("./-")):
                part.strings.add(node.value.lstrip("-").replace("-", "_") if node.value[0] == "-" else node.value)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            _note_import(node, part, file)
        else:
            if type(node) is ast.Call:
                _note_call(node, part)
            elif type(node) is ast.Assign and _origin(node.value) in _UNPICKLERS:
                unpickled.update(map(dotted_name, node.targets))
            if isinstance(node, ast.JoinedStr | ast.BinOp | ast.Call) and "*" in (template := _template(node)):
                part.templates.update([template] if template.strip("*") else ())
            pending += ast.iter_child_nodes(node)
    if used_as_network & (unpickled | _UNPICKLERS):
        part.flags.add("unpickles")
    if "sys.modules" in part.names:
        part.flags.add("own names")


def _origin(node: ast.expr) -> str:
    """The variable or function at the start of `load(path)["model"].float()`."""
    while True:
        if type(node) is ast.Call and (name := dotted_name(node.func)) in _UNPICKLERS:
            return name
        if type(node) is ast.Call and type(node.func) is ast.Attribute:
            node = node.func.value
        elif type(node) is ast.Subscript:
            node = node.value
        else:
            return dotted_name(node)


def _note_import(node: ast.Import | ast.ImportFrom, part: Part, file: File) -> None:
    package = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else ""
    for alias in node.names:
        path = join(package, alias.name) if package else alias.name
        part.imports.add(path)
        is_whole = not package and not alias.asname  # `import a.b` binds `a`
        first = alias.name.partition(".")[0]
        file.bound.setdefault(alias.asname or first, []).append(first if is_whole else path)


def _note_call(call: ast.Call, part: Part) -> None:
    name = dotted_name(call.func)
    word = name.rpartition(".")[2]
    is_builtin = word in ("eval", "exec", "globals", "dir")
    if word in ("import_module", "__import__") and call.args and "*" not in (fixed := _template(call.args[0])):
        part.flags.add(f"imports {fixed}")
    elif flag := _FLAGS.get(name if is_builtin else word):
        part.flags.update(flag.split(", "))
    elif name in ("locals", "vars") and not call.args and not part.name:
        part.flags.add("own names")
    elif name == "getattr" and len(call.args) > 1 and type(call.args[1]) is not ast.Constant:
        is_any = dotted_name(call.args[0]) in ("self", "cls") and _template(call.args[1]) == "*"
        part.flags.add("own methods" if is_any else "looks up")


def _template(node: ast.AST, depth: int = 8) -> str:
    if type(node) is ast.Constant and type(node.value) is str:
        return node.value
    if type(node) is ast.JoinedStr:
        return "".join(map(_template, node.values))
    if type(node) is ast.BinOp and type(node.op) is ast.Add and depth:
        return _template(node.left, depth - 1) + _template(node.right, depth - 1)
    if type(node) is ast.BinOp and type(node.op) is ast.Mod and depth:
        return _HOLE.sub("*", _template(node.left, 0))
    if type(node) is ast.Call and type(node.func) is ast.Attribute and node.func.attr == "format" and depth:
        return _HOLE.sub("*", _template(node.func.value, 0))
    return "*"

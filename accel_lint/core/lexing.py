"""Patterns for reading code where a parser is too slow, or the code may not parse."""

import re

PYTHON_COMMENT_OR_STRING = (
    r"#[^\n]*"
    r'|"""[^"\\]*(?:(?:\\[\s\S]|"(?!""))[^"\\]*)*"""'
    r"|'''[^'\\]*(?:(?:\\[\s\S]|'(?!''))[^'\\]*)*'''"
    r'|"[^"\\\n]*(?:\\[\s\S][^"\\\n]*)*"'
    r"|'[^'\\\n]*(?:\\[\s\S][^'\\\n]*)*'"
)
C_COMMENT_OR_STRING = r"""//[^\n]*|/\*[\s\S]*?\*/|"[^"\\\n]*(?:\\[\s\S][^"\\\n]*)*"|'(?:\\.|[^'\\\n])'"""
TOML_COMMENT_OR_STRING = r'''\#.*|"""(?:[^\\]|\\[\s\S])*?"{3,5}|\'\'\'[\s\S]*?\'{3,5}|"(?:[^"\\\n]|\\.)*"|'[^'\n]*\''''
PYTHON_DEFINITION = re.compile(r"(?:async\s+)?(?:def|class)\s+(\w+)")
PYTHON_DEFINITION_STARTS = ("def ", "class ", "@", "async def ")
INI_COMMENT = r"(?<!\S)[#;].*"
# Comments and trailing commas are not JSON, but loaders for configuration often take them.
JSON_EXTRA_OR_STRING = r'"(?:[^"\\\n]|\\.)*"|//.*|/\*[\s\S]*?\*/|,(?=(?:\s|//.*\n|/\*(?:[^*]|\*(?!/))*\*/)*[]}])'


def join(package: str, name: str) -> str:
    """As a dotted name. A relative package may be all dots."""
    return package + name if package.endswith(".") else f"{package}.{name}"

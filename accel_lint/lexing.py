"""Patterns for telling code from comments and strings where a parser is too slow, or the code may not parse."""

PYTHON_COMMENT_OR_STRING = (
    r"#[^\n]*"
    r'|"""[^"\\]*(?:(?:\\[\s\S]|"(?!""))[^"\\]*)*"""'
    r"|'''[^'\\]*(?:(?:\\[\s\S]|'(?!''))[^'\\]*)*'''"
    r'|"[^"\\\n]*(?:\\[\s\S][^"\\\n]*)*"'
    r"|'[^'\\\n]*(?:\\[\s\S][^'\\\n]*)*'"
)
C_COMMENT_OR_STRING = r"""//[^\n]*|/\*[\s\S]*?\*/|"[^"\\\n]*(?:\\[\s\S][^"\\\n]*)*"|'(?:\\.|[^'\\\n])'"""

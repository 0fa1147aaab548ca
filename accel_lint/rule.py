"""The API for the rules and codemods of plugins."""

from accel_lint.core.rule import Codemod, Example, Hazard, NoFixError, Rule, codemod, rule

__all__ = ["Codemod", "Example", "Hazard", "NoFixError", "Rule", "codemod", "rule"]

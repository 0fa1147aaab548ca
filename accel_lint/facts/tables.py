"""Read the tables beside this file."""

import os
from functools import cache
from typing import Any

import tomli


@cache
def table(name: str) -> dict[str, Any]:
    """The facts in `<name>.toml`."""
    with open(os.path.join(os.path.dirname(__file__), f"{name}.toml"), "rb") as file:
        return tomli.load(file)

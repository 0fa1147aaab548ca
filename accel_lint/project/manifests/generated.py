"""Lock files and built metadata. Programs write them in one layout, and they are large, so a search will do."""

import re
from collections.abc import Iterator

from accel_lint.core.source import Source
from accel_lint.project.manifests.declaration import Declaration, Need, Text, distribution, requirement

_LOCKED = re.compile(
    r"""^name\ =\ "((?:py)?torch)"\nversion\ =\ "([^"]+)"      # uv, Poetry, PDM, pylock.toml
      | "(torch)":\s*\{[^{}]*"version":\s*"([^"]+)"            # Pipfile.lock
      | /(torch|pytorch)-(\d+\.\d+)                            # pixi, conda-lock
      | ^(torch)(==[\w.]+)                                     # Rye, pip-tools""",
    re.MULTILINE | re.VERBOSE,
)


def in_lock(source: Source) -> Iterator[Declaration]:
    for name, version in sorted({tuple(filter(None, groups)) for groups in _LOCKED.findall(source.text)}):
        yield Declaration(distribution(name), version, source.path, None, Need.OPTIONAL, is_generated=True)


def in_metadata(source: Source) -> Iterator[Declaration]:
    for line in re.findall(r"^Requires-Dist: (.*)", source.text.partition("\n\n")[0], re.MULTILINE):
        for each in requirement(Text(line, source, 0), Need.ALWAYS):
            yield each._replace(start=None, is_generated=True)

"""`${NAME}` in declarations: filling it in, and keeping its value out of what we print."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from relix.errors import AnalysisError

_PLACEHOLDER = re.compile(r"\$\{([^{}]+)\}")


class Placeholders:
    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = values

    def fill(self, text: str, declaration: str) -> str:
        def value(found: re.Match[str]) -> str:
            if found[1] not in self.values:
                raise AnalysisError(f"{declaration} needs {found[0]}, which is not set")
            return str(self.values[found[1]])

        return _PLACEHOLDER.sub(value, text)

    def values_in(self, texts: Iterable[object]) -> dict[str, str]:
        """The values of the placeholders in `texts`, each with its name."""
        names = {name for text in texts for name in _PLACEHOLDER.findall(str(text))}
        return {str(self.values[name]): name for name in names if self.values.get(name)}

    def hide(self, message: str, texts: Iterable[object]) -> str:
        """`message` with the values of the placeholders in `texts` turned back into their names."""
        by_value = self.values_in(texts)
        if not by_value:
            return message
        longest_first = sorted(by_value, key=len, reverse=True)
        pattern = "|".join(re.escape(each) if len(each) > 3 else rf"\b{re.escape(each)}\b" for each in longest_first)
        return re.sub(pattern, lambda found: f"${{{by_value[found[0]]}}}", message)

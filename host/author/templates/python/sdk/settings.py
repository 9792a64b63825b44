"""A policy's settings, as in `--fairness mine.wasm:boost=2`."""

import math
from collections.abc import Iterable, Sequence


class SettingsError(Exception):
    """Refuses the settings, with a message for whoever wrote them."""


class Settings:
    """Each method reads one setting, which is required unless it has a default."""

    def __init__(self, given: Iterable[tuple[str, str]]) -> None:
        self._given: dict[str, str] = {}
        self._known: dict[str, None] = {}
        for key, value in given:
            if key in self._given:
                raise SettingsError(f"setting `{key}` is given more than once")
            self._given[key] = value

    def text(self, key: str, default: str | None = None) -> str:
        self._known[key] = None
        value = self._given.get(key, default)
        if value is None:
            raise SettingsError(f"setting `{key}` is required")
        return value

    def number(self, key: str, default: float | None = None) -> float:
        """What is given must be finite."""
        text = self.text(key, None if default is None else str(default))
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if key in self._given and not math.isfinite(value):
            raise SettingsError(f"setting `{key}` cannot be `{text}`: it must be a finite number")
        return value

    def choice(self, key: str, choices: Sequence[str], default: str | None = None) -> str:
        value = self.text(key, default)
        if value not in choices:
            listed = "` or `".join(choices)
            raise SettingsError(f"setting `{key}` cannot be `{value}`: it must be `{listed}`")
        return value

    def flag(self, key: str, default: bool = False) -> bool:
        return self.choice(key, ("true", "false"), "true" if default else "false") == "true"

    def refuse_unknown(self) -> None:
        for key in self._given:
            if key not in self._known:
                known = ", ".join(f"`{each}`" for each in self._known) or "none"
                raise SettingsError(f"unknown setting `{key}`; it has {known}")

"""The config as the rest of the program asks it: each guard's mode, and its lists."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Literal

    Mode = Literal["block", "ask", "log", "off"]

MODES: tuple[Mode, ...] = ("block", "ask", "log", "off")  # Strictest first.


class Policy:
    """`settings` is the config file, checked, as plain JSON. `warning` says why it is not used."""

    def __init__(self, settings: dict[str, Any], warning: str | None = None) -> None:
        self.settings = settings
        self.warning = warning

    def mode(self, guard: str) -> Mode:
        return self.option(guard, "mode") or self.settings.get("mode") or "block"

    def attended(self) -> Policy:
        """As it stands for a conversation that is not a session's worker."""
        return Policy(overlaid(self.settings, self.settings.get("attended", {})), self.warning)

    def mode_by_day(self, guard: str) -> Mode:
        """By day, a refusal that is meant for workers is only logged, unless it is asked for."""
        asked = self.option(guard, "mode") or self.option("attended", "mode")
        return asked or ("off" if self.mode(guard) == "off" else "log")

    def option(self, section: str, key: str) -> Any:
        return self.settings.get(section, {}).get(key)

    def items(self, section: str, key: str) -> list[Any]:
        return self.option(section, key) or []

    def paths(self, section: str, key: str, root: str) -> Callable[..., bool]:
        """A list of path patterns, as the `matches` of its `Patterns`."""
        if not (patterns := self.items(section, key)):
            return lambda *_: False
        from .patterns import Patterns

        return Patterns(patterns, root).matches

    @property
    def notify(self) -> str | None:
        return self.settings.get("notify")


def overlaid(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Key by key. A list is one value, and so is the ordered table of formatters."""
    merged = under | over
    for key in under.keys() & over.keys() - {"commands"}:
        if isinstance(over[key], dict):
            merged[key] = overlaid(under[key], over[key])
    return merged

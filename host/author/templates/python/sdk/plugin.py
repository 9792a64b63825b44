"""What policies of every kind have."""

from wit_world.exports.plugin import Needs, Scope

from .settings import Settings


class Plugin:
    """The host may replace an instance at any time, so only `__init__` should set attributes."""

    name: str
    version: str
    description: str = ""
    needs: Needs = Needs(0)
    """What is not declared reads as zero, and costs the host nothing."""
    scope: Scope = Scope.TREE
    """Whether siblings compete from the root down, or all jobs directly."""

    def __init__(self, settings: Settings) -> None:
        """A `SettingsError` refuses the settings, and so does any setting that is not read."""

"""Write scheduling policies for Apportion.

`policy.py` defines a class called `Policy` that extends `fairness.Fairness`, `vcores.Vcores`,
`victims.Victims` or `placement.Placement`. A module of this package can be imported only if
`wit/world.wit` has its kind. So it is with `ledger`, `words`, `run` and `order`.
"""

from wit_world.exports.plugin import Needs, Scope
from wit_world.imports import host

from .plugin import Plugin
from .settings import Settings, SettingsError

__all__ = ["Needs", "Plugin", "Scope", "Settings", "SettingsError", "host"]

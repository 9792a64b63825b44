"""Which node a task takes, of those that have room for it and that its constraints allow."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

from wit_world.exports.placement import Device, Node, Request
from wit_world.imports import demand, host
from wit_world.imports.demand import TypicalRequest, device_resources

from .plugin import Plugin

__all__ = [
    "Device",
    "Node",
    "Placement",
    "Request",
    "TypicalRequest",
    "admits",
    "device_resources",
    "typical_requests",
    "whole_devices",
    "whole_devices_after",
]

# Devices are counted in thousandths, so a smaller difference is an error of rounding.
_ROUNDING = 1e-6

_edition: int | None = None
_typical: Sequence[TypicalRequest] = ()


class Placement(Plugin, ABC):
    @abstractmethod
    def score(self, request: Request, node: Node) -> float | None:
        """The lowest wins, and the host's order breaks ties. `None` refuses the node."""


def typical_requests(request: Request) -> Sequence[TypicalRequest]:
    """What has been asked for of late, the most common first. There may be none.

    They are kept until `request.edition` changes, so change nothing in them.
    """
    global _edition, _typical
    if _edition != request.edition:
        _edition, _typical = request.edition, demand.typical_requests()
    return _typical


def admits(typical: TypicalRequest, node: Node) -> bool:
    """Whether the node has the labels that such a task asks for."""
    for key, values in typical.selector:
        if host.label(node.id, key) not in values:
            return False
    return True


def whole_devices(node: Node, resource: int) -> int:
    """How many of its devices of this resource nothing uses."""
    shared = sum(device.free for device in node.devices if device.resource == resource)
    return max(0, math.floor(node.free[resource] - shared + _ROUNDING))


def whole_devices_after(node: Node, request: Request, resource: int) -> int:
    """The same once the task is placed."""
    taken = sum(device.taken for device in node.devices if device.resource == resource)
    opened = math.ceil(request.resources[resource] - taken - _ROUNDING)
    return max(0, whole_devices(node, resource) - opened)

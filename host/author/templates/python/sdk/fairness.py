"""Who is served next."""

import math
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass

from wit_world.exports import fairness
from wit_world.imports.types import Account, Claimant, Kind

from .plugin import Plugin

__all__ = [
    "Account",
    "Claimant",
    "Fairness",
    "Kind",
    "Place",
    "Shares",
    "dominant_share",
    "is_under_guarantee",
    "weighted_share",
]


@dataclass
class Place(fairness.Place):
    """The lowest `tier` goes first, then `key`, then `tie`, then the earliest arrival.

    `key` and `tie` must be finite. `hold` keeps the claimant from starting, and needs `Needs.HOLD`.
    """

    tier: int = 0
    key: float = 0.0
    tie: float = 0.0
    hold: bool = False


class Fairness(Plugin, ABC):
    @abstractmethod
    def rank(self, claimant: Claimant) -> Place: ...


class Shares(Fairness):
    """Replaces the host's fair shares. `wit/world.wit` must include `shares-policy`."""

    @abstractmethod
    def divide(self, queues: list[Claimant]) -> list[list[float]]:
        """Gets every active queue, parents first, and returns each one's share of each resource."""


def dominant_share(claimant: Claimant) -> float:
    """The largest fraction of the cluster that it holds in any resource that the cluster has."""
    largest = 0.0
    for account in claimant.accounts:
        if account.capacity:
            fraction = account.allocated / account.capacity
            if largest < fraction < math.inf:
                largest = fraction
    return largest


def weighted_share(claimant: Claimant) -> float:
    """Its dominant share over its weight, which is always finite."""
    share = dominant_share(claimant) / claimant.weight if claimant.weight else math.inf
    return share if share < math.inf else sys.float_info.max


def is_under_guarantee(claimant: Claimant) -> bool:
    """Whether it is a queue with a guarantee, and below it in every resource that it names."""
    if claimant.kind is not Kind.QUEUE:
        return False
    below = [it.allocated < it.guaranteed for it in claimant.accounts if it.guaranteed > 0]
    return bool(below) and all(below)

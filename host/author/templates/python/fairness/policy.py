"""Urgent work first, then whoever holds the least."""

from apportion_policy import Settings, host
from apportion_policy.fairness import Claimant, Fairness, Place, weighted_share


class Policy(Fairness):
    name = "{{name}}"
    version = "0.1.0"
    description = "A fairness policy"

    def __init__(self, settings: Settings) -> None:
        self.label = settings.text("label", "urgent")

    def rank(self, claimant: Claimant) -> Place:
        is_urgent = host.label(claimant.id, self.label) == "true"
        return Place(tier=0 if is_urgent else 1, key=weighted_share(claimant))

"""Dominant resource fairness, after guarantees and priorities."""

from apportion_policy.fairness import Claimant, Fairness, Place, is_under_guarantee, weighted_share

# More than the distance between any two priorities.
GUARANTEE_LEAD = 2**32


class Policy(Fairness):
    name = "drf-python"
    version = "0.1.0"
    description = "Dominant resource fairness, after guarantees and priorities"

    def rank(self, claimant: Claimant) -> Place:
        lead = GUARANTEE_LEAD if is_under_guarantee(claimant) else 0
        return Place(tier=-lead - claimant.priority, key=weighted_share(claimant))

"""Least slack first: the job that must start soonest to meet its deadline goes next."""

import re
from datetime import UTC, datetime

from apportion_policy import Scope, Settings, SettingsError, host
from apportion_policy.fairness import Claimant, Fairness, Place, weighted_share

DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?)([smhd])")
SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def parse_duration(text: str) -> float | None:
    match = DURATION.fullmatch(text)
    return float(match[1]) * SECONDS_IN[match[2]] if match else None


def parse_deadline(text: str, submitted: float) -> float | None:
    """Unix seconds, from a time after submission or an ISO 8601 date."""
    if (duration := parse_duration(text)) is not None:
        return submitted + duration
    try:
        date = datetime.fromisoformat(text)
    except ValueError:
        return None
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp()


class Policy(Fairness):
    name = "deadlines"
    version = "0.1.0"
    description = "Least slack first, from a job's deadline and estimate"
    scope = Scope.FLAT

    def __init__(self, settings: Settings) -> None:
        self.label = settings.text("label", "deadline")
        text = settings.text("default-estimate", "1h")
        estimate = parse_duration(text)
        if estimate is None:
            raise SettingsError(f"setting `default-estimate` cannot be `{text}`: try `90m` or `2h`")
        self.default_estimate = estimate

    def rank(self, claimant: Claimant) -> Place:
        text = host.label(claimant.id, self.label)
        deadline = parse_deadline(text.strip(), claimant.submitted) if text else None
        if deadline is None:
            return Place(tier=1, key=weighted_share(claimant))
        estimate = self.default_estimate if claimant.estimate is None else claimant.estimate
        # Slack is this latest start less the time now. All jobs share the time, so leaving it out
        # keeps the order, and spares the host ranking every job again as the clock moves.
        return Place(tier=0, key=deadline - estimate)

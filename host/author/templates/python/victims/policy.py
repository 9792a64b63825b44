"""Evicts the lowest priority first, then whatever loses the least work."""

from apportion_policy import Settings, host
from apportion_policy.victims import Harm, Inputs, Task, Victims


class Policy(Victims):
    name = "{{name}}"
    version = "0.1.0"
    description = "A victims policy"
    # Name `Inputs.ASKING` or `Inputs.QUEUE_EXCESS` here before reading them.
    inputs = Inputs(0)

    def __init__(self, settings: Settings) -> None:
        self.label = settings.text("label", "protected")

    def assess(self, asking: Task, candidate: Task) -> Harm | None:
        if host.label(candidate.id, self.label) == "true":
            return None
        vcores = candidate.resources[0]
        return Harm(tier=candidate.priority, cost=1 + vcores * candidate.age)

"""A vcore is one reference core's worth of work, so a faster node needs fewer cores for it."""

from apportion_policy import Settings
from apportion_policy.vcores import Grant, Processor, Request, Vcores


class Policy(Vcores):
    name = "{{name}}"
    version = "0.1.0"
    description = "A vcores policy"

    def __init__(self, settings: Settings) -> None:
        self.min_speed = settings.number("min-speed", 0)

    def capacity(self, processor: Processor) -> float:
        return processor.cores * processor.speed

    def fit(self, request: Request, processor: Processor) -> Grant | None:
        if processor.speed < self.min_speed:
            return None
        return Grant(cores=request.vcores / processor.speed, charge=request.vcores)

"""Whom to evict, among the tasks that the host's laws allow."""

from abc import ABC, abstractmethod

from wit_world.exports.victim_inputs import Inputs
from wit_world.exports.victims import Harm, Task

from .plugin import Plugin

__all__ = ["Harm", "Inputs", "Task", "Victims"]


class Victims(Plugin, ABC):
    inputs: Inputs = Inputs.ASKING | Inputs.QUEUE_EXCESS
    """What `assess` reads of the things that change within a pass.

    The rest reads as zero, which lets one answer serve many askers.
    """

    @abstractmethod
    def assess(self, asking: Task, candidate: Task) -> Harm | None:
        """`None` protects the candidate."""

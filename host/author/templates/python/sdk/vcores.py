"""What a requested core means on unequal processors."""

from abc import ABC, abstractmethod

from wit_world.exports.vcores import Grant, Processor, Request

from .plugin import Plugin

__all__ = ["Grant", "Processor", "Request", "Vcores"]


class Vcores(Plugin, ABC):
    @abstractmethod
    def capacity(self, processor: Processor) -> float:
        """How many vcores such a node adds to the cluster."""

    @abstractmethod
    def fit(self, request: Request, processor: Processor) -> Grant | None:
        """`None` keeps the task off nodes with this processor."""

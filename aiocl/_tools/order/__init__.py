"""What comes after what."""

from aiocl._tools.order.queues import GuaranteedOrder, Predecessors

__all__ = ["GuaranteedOrder", "Predecessors"]

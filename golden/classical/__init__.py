"""The classical baselines of Hou's chapter 2: Hopfield's networks and Kosko's bidirectional memory."""

from .hopfield_memory import HopfieldMemory, HopfieldSettings
from .kosko import BidirectionalMemory

__all__ = ["BidirectionalMemory", "HopfieldMemory", "HopfieldSettings"]

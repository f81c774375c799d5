from searoom.middleware.loops import LoopDetection as LoopGuard

__all__ = ["LoopGuard"]

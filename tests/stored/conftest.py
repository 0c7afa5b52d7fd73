from support.stored import judge

__all__ = ["judge"]

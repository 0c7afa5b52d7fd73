"""The kinds of evaluator: each one's fields, defaults and criterion."""

from evalreg.kinds.base import Kind
from evalreg.kinds.registry import FOLDER_KINDS, define, holds, kind_of

__all__ = ["FOLDER_KINDS", "Kind", "define", "holds", "kind_of"]

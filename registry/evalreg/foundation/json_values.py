"""Users' JSON values, in the one form that every part of a run gives them."""

from typing import Any

import orjson


def as_text(value: Any) -> str:
    """Return text as it is, and any other value as its JSON."""
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def whole_as_integer(value: Any) -> Any:
    """Return `5.0` as `5`. Baselines hold hashes of the result, so never change it.

    pandas and Parquet write 5 as 5.0 once its column has a fraction or a gap.
    """
    is_whole = type(value) is float and value.is_integer() and abs(value) <= 2**53
    return int(value) if is_whole else value

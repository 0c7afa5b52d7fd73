"""Retrieved documents as `context`: their text, without their metadata."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from evalreg.foundation.json_values import as_text

#: Where retrievers keep a document's text.
_TEXT_KEYS = ("page_content", "pageContent", "text", "content", "chunk", "chunk_text", "passage")
#: Where vector stores keep the record of a match, with that text in it.
_RECORD_KEYS = ("metadata", "fields", "payload", "properties", "entity", "_source")


def joined_passages(context: Any) -> str:
    """Return retrieved passages as one text. One whose text cannot be told apart is its JSON."""
    passages = map(_text_of, _passages(context))
    return "\n\n".join(map(as_text, passages))


def without_metadata(context: Any) -> Any:
    """Return a list with each framework's document as its text. A team's own objects stay whole."""
    if not isinstance(context, list):
        return context
    return [_text_of(each) if _is_document(each) else each for each in context]


def _passages(found: Any) -> Iterator[Any]:
    """Yield each passage. Several searches give a list each, and a pipeline wraps its list."""
    match found:
        case [dict(), int() | float()]:
            yield found
        case list(several) | {"documents": list(several)} | {"matches": list(several)} if (
            _text_of(found) is found
        ):
            for each in several:
                yield from _passages(each)
        case _:
            yield found


def _is_document(passage: Any) -> bool:
    match passage:
        case {"lc": _, "kwargs": {"page_content": str()}}:
            return True
        case {"page_content": str()} | {"node": dict(), "score": _} | {"content": _, "meta": _}:
            return True
        case [{"page_content": str()}, int() | float()]:
            return True
    return False


def _text_of(passage: Any) -> Any:
    match passage:
        case {"node": dict(document)} | [dict(document), int() | float()]:
            # It comes with its score.
            return _text_of(document)
        case {"lc": _, "kwargs": dict(document)}:
            return _text_of(document)
        case {"content": [{"type": "text"}, *_] as parts}:
            # A vector store's search gives a file's passages as parts.
            return joined_passages(parts)
        case dict():
            texts = (passage[key] for key in _TEXT_KEYS if isinstance(passage.get(key), str))
            records = (each for each in map(passage.get, _RECORD_KEYS) if isinstance(each, dict))
            inner = (text for text in map(_text_of, records) if isinstance(text, str))
            return next(chain(texts, inner), passage)
    return passage

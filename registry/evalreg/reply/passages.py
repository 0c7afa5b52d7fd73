"""Retrieved documents as `context`: their text, without their metadata."""

from typing import Any

from evalreg.foundation.json_values import as_text

#: Where retrievers keep a document's text.
_TEXT_KEYS = ("page_content", "pageContent", "text", "content", "chunk", "passage")


def joined_passages(context: Any) -> str:
    """Return retrieved passages as one text. One whose text cannot be told apart is its JSON."""
    passages = map(_text_of, context if isinstance(context, list) else [context])
    return "\n\n".join(map(as_text, passages))


def without_metadata(context: Any) -> Any:
    """Return a list with each framework's document as its text. A team's own objects stay whole."""
    if not isinstance(context, list):
        return context
    return [_text_of(each) if _is_document(each) else each for each in context]


def _is_document(passage: Any) -> bool:
    match passage:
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
        case dict():
            texts = (passage[key] for key in _TEXT_KEYS if isinstance(passage.get(key), str))
            return next(texts, passage)
    return passage

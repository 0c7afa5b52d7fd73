"""What a target said and did. Only this package knows the places and forms of an answer."""

from evalreg.reply.model import Reply
from evalreg.reply.parts import UnreadableReplyError
from evalreg.reply.places import ANSWER, ANSWER_INPUTS, REPLY_COLUMNS, SAMPLE_FIELDS, TEXT_INPUTS

__all__ = [
    "ANSWER",
    "ANSWER_INPUTS",
    "REPLY_COLUMNS",
    "SAMPLE_FIELDS",
    "TEXT_INPUTS",
    "Reply",
    "UnreadableReplyError",
]

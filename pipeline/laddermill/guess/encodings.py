"""The question for a file that is not UTF-8. Bytes cannot say which encoding is right, but a reader can."""

import contextlib
import re

from laddermill.base.errors import EncodingError
from laddermill.base.text import listed
from laddermill.guess.reading import Question
from laddermill.io.listing import LogFile
from laddermill.io.source import text_blocks

_ENCODINGS = {
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1254": "Turkish",
    "cp932": "Japanese",
    "gb18030": "Chinese",
    "cp949": "Korean",
}
_WORD = re.compile(r"[A-Za-z]{0,20}[^\x00-\x7f][^\x00-@]{0,20}")


def question_on_encoding(file: LogFile) -> Question:
    answers = {}
    for encoding, script in _ENCODINGS.items():
        with contextlib.suppress(EncodingError):
            for block in text_blocks(file, encoding, 1 << 19, limits_lines=False):
                if words := [] if block.text.isascii() else list(dict.fromkeys(_WORD.findall(block.text))):
                    answers[f"{script}: {listed(words[:3])}."] = {"log": {"encoding": encoding}}
                    break
    return Question(f"{file.label} is not UTF-8, so it needs log.encoding. Which reads rightly?", answers)

"""Estimate tokens without a tokenizer, on the high side."""

from math import ceil

import numpy as np

_LOWER, _UPPER, _DIGIT, _SPACE, _BREAK, _SIGN, _LEAD, _TRAIL = range(8)


def _class_of(byte: int) -> int:
    if byte > 127:
        return _LEAD if byte >= 0xC0 else _TRAIL
    character = chr(byte)
    if character.isalnum():
        return _DIGIT if character.isdigit() else _UPPER if character.isupper() else _LOWER
    return _SPACE if character == " " else _BREAK if character.isspace() else _SIGN


_CLASSES = bytes(map(_class_of, range(256)))
# What a byte costs, by the class of the byte before it (rows) and its own (columns). Tokenizers
# break where the class changes, which is why code, hashes and Chinese cost more than prose.
_COSTS = np.array([
    # lower upper digit space break sign  lead  trail
    [0.14, 1.40, 1.40, 0.00, 1.00, 0.90, 0.60, 0.00],  # lower
    [0.25, 0.45, 1.40, 0.00, 1.00, 0.90, 0.60, 0.00],  # upper
    [1.40, 1.40, 0.60, 0.00, 1.00, 1.00, 0.60, 0.00],  # digit
    [0.80, 0.90, 2.00, 0.20, 1.00, 1.00, 0.80, 0.00],  # space
    [1.00, 1.00, 1.00, 0.60, 0.30, 1.00, 0.80, 0.00],  # break
    [0.80, 0.90, 1.00, 0.00, 0.50, 0.50, 0.80, 0.00],  # sign
    [0.00, 0.00, 0.00, 0.00, 0.00, 0.00, 0.00, 0.35],  # lead
    [1.00, 1.00, 1.00, 0.00, 1.00, 1.00, 0.45, 1.00],  # trail
]).ravel()  # fmt: skip


def estimate_tokens(text: str) -> int:
    classes = np.frombuffer(("\n" + text).encode(errors="replace").translate(_CLASSES), np.uint8)
    steps = np.bincount(classes[:-1] * 8 + classes[1:], minlength=64)
    return ceil(round(float(steps @ _COSTS), 6))

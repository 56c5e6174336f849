"""Colours, as NVTX wants them."""

import functools
import re

OPAQUE = 0xFF000000
# As in CSS.
NAMED = {
    "black": 0x000000,
    "blue": 0x0000FF,
    "brown": 0xA52A2A,
    "cyan": 0x00FFFF,
    "darkgreen": 0x006400,
    "gray": 0x808080,
    "green": 0x008000,
    "grey": 0x808080,
    "magenta": 0xFF00FF,
    "orange": 0xFFA500,
    "pink": 0xFFC0CB,
    "purple": 0x800080,
    "red": 0xFF0000,
    "white": 0xFFFFFF,
    "yellow": 0xFFFF00,
}


@functools.lru_cache(maxsize=256)
def argb(color: str | int) -> int:
    if isinstance(color, int) and 0 <= color < 2**32:
        return color if color & OPAQUE else color | OPAQUE
    if isinstance(color, str) and color in NAMED:
        return NAMED[color] | OPAQUE
    if isinstance(color, str) and re.fullmatch("#[0-9a-fA-F]{6}", color):
        return int(color[1:], 16) | OPAQUE
    raise ValueError(
        f"{color!r} is no colour; give '#rrggbb', 0xRRGGBB, 0xAARRGGBB or one of {', '.join(NAMED)}"
    )

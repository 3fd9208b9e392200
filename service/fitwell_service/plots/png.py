"""Pixels as a PNG file.

Pillow tries several filters on every row. On a plot's flat colours that takes four times as long as using none, and
saves no bytes.
"""

import struct
import zlib

import numpy as np

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_INCHES_A_METRE = 1 / 0.0254


def encode(rgba: memoryview, dpi: float) -> bytes:
    """`rgba` is (height, width, 4) and opaque."""
    pixels = np.asarray(rgba)
    height, width, _ = pixels.shape
    rows = np.zeros((height, 1 + 3 * width), np.uint8)  # each begins with the number of its filter
    for channel in range(3):
        rows[:, 1 + channel :: 3] = pixels[..., channel]
    density = round(dpi * _INCHES_A_METRE)
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0),  # 8 bits each of red, green and blue
        b"pHYs" + struct.pack(">IIB", density, density, 1),
        b"IDAT" + zlib.compress(rows.data, 1),
        b"IEND",
    ]
    return _SIGNATURE + b"".join((len(it) - 4).to_bytes(4) + it + zlib.crc32(it).to_bytes(4) for it in chunks)

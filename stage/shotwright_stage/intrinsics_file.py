import re
from pathlib import Path

import numpy as np

from .cameras import check_intrinsics
from .conform import Size
from .errors import InputError, reading
from .limits import MAX_TEXT_BYTES
from .text_file import read_text


def read_intrinsics(path: Path, photo: Size) -> np.ndarray:
    """A 3x3 matrix in the photo's pixels. Spaces, commas, semicolons or brackets separate; `#` starts a comment."""
    with reading(path, "a 3x3 matrix in text"):
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise ValueError("it is far too long.")
        # A comment may be in any code page, and Excel's first line may name its separator.
        text = re.sub(r"#.*|\Asep=.", "", read_text(path, errors="replace"))
        text = re.sub(r'"([-+]?\d+),(\d+(?:E[-+]\d+)?)"', r"\1.\2", text)
        words = re.findall(r"[^\s,;\[\]\"]+", text)
        if len(with_decimal_commas := re.findall(r"[^\s;\[\]\"]+", text)) == 9 != len(words):
            words = [word.replace(",", ".") for word in with_decimal_commas]
        if len(numbers := list(map(float, words))) != 9:
            raise ValueError(f"it holds {len(numbers)} numbers, not 9.")
    K = np.reshape(numbers, (3, 3))
    check_intrinsics(K)
    if K[0, 0] < photo.width / 20:
        raise InputError(f"{path.name} has a focal length of {K[0, 0]:g}. Give it in pixels of the {photo} photo.")
    if not (0.2 < K[0, 2] / photo.width < 0.8 and 0.2 < K[1, 2] / photo.height < 0.8):
        raise InputError(
            f"{path.name} puts the centre of the {photo} photo at ({K[0, 2]:g}, {K[1, 2]:g}). "
            "Scale the intrinsics to the photo's size."
        )
    return K

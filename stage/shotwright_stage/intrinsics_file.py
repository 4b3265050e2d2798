import re
from pathlib import Path

import numpy as np

from .cameras import check_intrinsics
from .conform import Size
from .errors import InputError, reading
from .limits import MAX_TEXT_BYTES


def read_intrinsics(path: Path, photo: Size) -> np.ndarray:
    """A 3x3 matrix in the photo's pixels. Spaces, commas, semicolons or brackets separate; `#` starts a comment."""
    with reading(path, "a 3x3 matrix in UTF-8 text"):
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise ValueError("it is far too long.")
        text = re.sub(r"#.*", "", path.read_text("utf-8-sig"))
        numbers = [float(word) for word in re.findall(r"[^\s,;\[\]\"]+", text)]
        if len(numbers) != 9:
            raise ValueError(f"it holds {len(numbers)} numbers, not 9. Decimals need a point, not a comma.")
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

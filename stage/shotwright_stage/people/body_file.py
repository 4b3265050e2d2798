"""Bodies from model files in SMPL-X's layout: the user's own, or the open one that ships with us."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..array_file import open_arrays
from ..errors import InputError
from .body import Body
from .skeleton import FROM_SMPL, PARENTS

Gender = Literal["neutral", "male", "female"]

OPEN_BODY = Path(__file__).with_name("open_body.npz")
_OPEN_BETAS = {"neutral": 0.0, "male": 1.0, "female": -1.0}
_EXPECTED = "an SMPL-X model"
_NEEDED = ("v_template", "f", "shapedirs", "J_regressor", "weights", "kintree_table", "hands_meanl", "hands_meanr")


@dataclass(frozen=True)
class Shape:
    gender: Gender = "neutral"
    betas: tuple[float, ...] = ()  # SMPL-X's. Those of SMPL and SMPL-H mean something else.


def load_body(shape: Shape, smplx_folder: Path | None) -> Body:
    if smplx_folder is None:
        return _read(OPEN_BODY, f"Open body, {shape.gender}", (_OPEN_BETAS[shape.gender],))
    places = (smplx_folder, smplx_folder / "smplx", smplx_folder / "models/smplx")
    for gender in (shape.gender, "neutral", *_OPEN_BETAS):
        for path in (place / f"SMPLX_{gender.upper()}.{kind}" for place in places for kind in ("npz", "pkl")):
            if path.is_file() and gender == shape.gender:
                return _read(path, f"SMPL-X, {gender}", shape.betas)
            if path.is_file():  # Each gender's model has its own space of shapes.
                return _read(path, f"SMPL-X, {gender}; mean shape, for lack of the {shape.gender} model", ())
    raise InputError(
        f"{smplx_folder} has no SMPLX_NEUTRAL.npz or .pkl. Choose the folder that holds the SMPL-X models."
    )


def _read(path: Path, name: str, betas: tuple[float, ...]) -> Body:
    with open_arrays(path, _EXPECTED) as model:
        if missing := [key for key in _NEEDED if not isinstance(model, Mapping) or key not in model]:
            raise ValueError(f"it lacks {', '.join(missing)}.")
        if tuple(model["kintree_table"][0, 1:]) != PARENTS[1:]:
            raise ValueError("its skeleton is another model's, such as SMPL or SMPL-H.")
        vertices = _shaped(model, betas) @ FROM_SMPL.T
        joints = model["J_regressor"] @ vertices
        floor = np.append(joints[0, :2], vertices[:, 2].min())
        faces, weights = model["f"].astype(np.int32), model["weights"].astype(np.float32)
        if weights.shape != (len(vertices), len(PARENTS)) or not 0 <= faces.min() <= faces.max() < len(vertices):
            raise ValueError("its faces or weights do not fit its vertices.")
        if not (np.isfinite(joints).all() and np.isfinite(weights).all()):
            raise ValueError("it holds numbers that are not finite.")
        return Body(
            name,
            (vertices - floor).astype(np.float32),
            faces.reshape(-1, 3),
            joints - floor,
            weights,
            _correctives(model["posedirs"], len(vertices)) if "posedirs" in model else None,
            np.concatenate([model["hands_meanl"], model["hands_meanr"]]).reshape(30, 3),
        )


def _shaped(model: Mapping[str, Any], betas: tuple[float, ...]) -> np.ndarray:
    directions = model["shapedirs"]
    # Expressions follow the shapes: after 300 in version 1.1, and after 10 in version 1.0.
    count = min(len(betas), 300 if directions.shape[2] >= 400 else 10)
    return model["v_template"] + directions[..., :count] @ np.array(betas[:count])


def _correctives(posedirs: np.ndarray, vertex_count: int) -> np.ndarray:
    """In our axes. FROM_SMPL only swaps and negates, which is far quicker done so than by multiplying."""
    order, signs = np.abs(FROM_SMPL).argmax(1), FROM_SMPL.sum(1).astype(np.float32)
    by_joint = posedirs.reshape(vertex_count, 3, -1, 3, 3).transpose(2, 3, 4, 0, 1).astype(np.float32, order="C")
    result = np.take(by_joint[:, order][:, :, order], order, axis=4)
    result *= np.einsum("a,b,c->abc", signs, signs, signs)[:, :, None]
    return np.ascontiguousarray(result)

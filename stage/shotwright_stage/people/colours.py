"""The vertex colours that RealisDance was trained on, or an approximation of them."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..array_file import open_arrays
from ..errors import InputError
from .body import Body
from .skeleton import BONE_ENDS, JOINT, PARENTS, SIDES

SMPLX_VERTICES = 10475
COLOURS_FILE, HANDS_FILE = "smplx_color.pt", "MANO_SMPLX_vertex_ids.pkl"
SHA256 = {
    COLOURS_FILE: "f9fe39fbb87f4292fe2a8a10ae060b4040cd1f4f598ddc8e95674cb9944e0d35",
    HANDS_FILE: "e5abe70b6574de25470475091e8008314a5b90127eb48c3e63bfa0adf8c04dcf",
}

# The mean index into the JET colour map of each bone's skin. Other joints take their parent's.
_TRUNK = {"pelvis": 110, "spine1": 133, "spine2": 150, "spine3": 160, "neck": 179, "head": 195}
_LIMBS = {
    "ankle": (13, 57), "knee": (38, 72), "hip": (79, 94),
    "collar": (148, 173), "shoulder": (137, 182), "elbow": (129, 205), "wrist": (123, 228),
}  # fmt: skip
_FRONT_OVER_BACK = 30
_HAVE_A_FRONT = ("pelvis", "spine1", "spine2", "spine3", "left_hip", "right_hip")


class Paint(NamedTuple):
    colours: np.ndarray  # [V,3] float32, 0..1
    hands: np.ndarray  # [V] uint8: 1 on the left hand, 2 on the right
    mano: np.ndarray | None  # [2,778]: each hand's vertices in MANO's order. Only RealisDance's files give it.

    @property
    def description(self) -> str:
        return "approximate colours" if self.mano is None else "RealisDance's colours"


def fetched_folder() -> Path:
    """Where `shotwright models` puts RealisDance's files."""
    return Path.home() / ".cache/shotwright/realisdance"


def holds_published_files(folder: Path) -> bool:
    return all((folder / name).is_file() for name in SHA256)


def check_digest(name: str, content: bytes) -> None:
    if hashlib.sha256(content).hexdigest() != SHA256[name]:
        raise InputError(f"This {name} is not the published file: its checksum differs. Fetch it again.")


def paint_body(body: Body, smplx_folder: Path | None) -> Paint:
    if smplx_folder and len(body.vertices) == SMPLX_VERTICES:
        for folder in (smplx_folder, fetched_folder()):
            if holds_published_files(folder):
                return _published(folder)
    return _approximate(body)


def _published(folder: Path) -> Paint:
    for name in SHA256:
        check_digest(name, (folder / name).read_bytes())
    with open_arrays(folder / COLOURS_FILE, "colours") as colours, open_arrays(folder / HANDS_FILE, "hands") as ids:
        mano = np.array([ids[f"{side}_hand"] for side in SIDES], np.int32)
    hands = np.zeros(SMPLX_VERTICES, np.uint8)
    hands[mano] = [[1], [2]]
    return Paint(colours / np.float32(255), hands, mano)


def _approximate(body: Body) -> Paint:
    given = _TRUNK | {f"{side}_{name}": pair[at] for name, pair in _LIMBS.items() for at, side in enumerate(SIDES)}
    means, sides = np.zeros(len(PARENTS)), np.zeros(len(PARENTS), int)
    for name, joint in JOINT.items():
        means[joint] = given.get(name, means[PARENTS[joint]])
        sides[joint] = {"left_wrist": 1, "right_wrist": 2}.get(name, sides[PARENTS[joint]])

    index = body.weights @ means
    for name in given:
        joint, end = JOINT[name], BONE_ENDS[JOINT[name]]
        offsets = body.vertices - body.joints[joint]
        if joint and end:  # A ramp along the bone, so that its neighbours join it with no step.
            bone = body.joints[end] - body.joints[joint]
            along = np.clip(offsets @ bone / (bone @ bone), 0, 1) - 0.5
            index += body.weights[:, joint] * along * (means[end] - means[PARENTS[joint]]) / 2
        if name in _HAVE_A_FRONT:
            forwards = np.average(offsets[:, 1], weights=body.weights[:, joint] + 1e-9) - offsets[:, 1]
            index += body.weights[:, joint] * _FRONT_OVER_BACK * 0.6 * np.tanh(forwards / 0.06)
    jet = np.clip(1.5 - np.abs(4 * index[:, None] / 255 - (3, 2, 1)), 0, 1)
    hands = (body.weights @ np.eye(3)[sides]).argmax(1)
    return Paint(jet.astype(np.float32), hands.astype(np.uint8), None)

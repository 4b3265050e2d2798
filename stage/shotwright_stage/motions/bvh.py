import itertools
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..errors import reading
from ..limits import MAX_ARRAY_FILE_BYTES, MAX_BONES, check_bytes
from ..rotations import about, turn
from .recording import Recording, Rig, check_motion_length, numbers

_MOTION = re.compile(r"^[^\S\n]*MOTION\s+Frames\s*:\s*(\d+)\s+Frame\s+Time\s*:\s*(\S+)", re.MULTILINE | re.IGNORECASE)
_ROW = re.compile(r"^[^\S\n]*[^\s#].*", re.MULTILINE)  # Neither blank nor a comment.
_MOST_CHANNELS = 9


@dataclass
class _Joint:
    name: str
    parent: int
    offset: list[float] = field(default_factory=lambda: [0.0] * 3)
    channels: list[str] = field(default_factory=list)


def read_bvh(path: Path) -> Recording:
    with reading(path, "a BVH motion in UTF-8 text"):
        if path.stat().st_size > MAX_ARRAY_FILE_BYTES:
            raise ValueError("it is far too long.")
        text = path.read_text("utf-8-sig")
        if not (motion := _MOTION.search(text)):
            raise ValueError("it has no MOTION section with Frames and Frame Time.")
        joints, frames = _hierarchy(text[: motion.start()]), int(motion[1])
        check_motion_length(frames)
        check_bytes(frames * len(joints) * 60)  # Joints with no channels cost the file nothing, and `_pose` this much.
        rows = [row[0] for row in itertools.islice(_ROW.finditer(text[motion.end() :]), frames)]
        values = numbers(np.loadtxt(rows or ["0"], ndmin=2))
        channels = sum(len(joint.channels) for joint in joints)
        if values.shape != (frames, channels):
            raise ValueError(f"it should have {frames} rows of {channels} numbers, and has {values.shape}.")
        rate = 1 / float(motion[2])
        # Frame times are written to few digits: 0.033333 means 30 fps.
        return Recording(
            "BVH", _pose(joints, values), stated_fps=round(rate) if abs(round(rate) / rate - 1) < 5e-4 else rate
        )


def _hierarchy(text: str) -> list[_Joint]:
    joints: list[_Joint] = []
    open_joints = [-1]
    words = (word[0] for word in re.finditer(r"[{}]|[^\s{}]+", text))
    for word in words:
        match word.upper():
            case "ROOT" | "JOINT" | "END":
                name = " ".join(itertools.takewhile(lambda each: each != "{", words))
                joints.append(_Joint("End" if word.upper() == "END" else name, open_joints[-1]))
                open_joints.append(len(joints) - 1)
                if len(joints) > MAX_BONES:
                    raise ValueError(f"it has over {MAX_BONES} joints.")
            case "OFFSET":
                joints[-1].offset = numbers([float(next(words)) for _ in range(3)]).tolist()
            case "CHANNELS":
                if (count := int(next(words))) > _MOST_CHANNELS:
                    raise ValueError(f"a joint has {count} channels.")
                joints[-1].channels = [each.lower() for each in itertools.islice(words, count)]
            case "}":
                open_joints.pop()
    if not joints:
        raise ValueError("it has no joints.")
    return joints


def _pose(joints: list[_Joint], values: np.ndarray) -> Rig:
    columns = iter(values.T)
    places, turns = (
        np.zeros((len(joints) + 1, len(values), 3)),
        np.empty((len(joints) + 1, len(values), 3, 3), np.float32),
    )
    turns[-1] = np.eye(3)  # The last entry is the world, which is a root's parent.
    for at, joint in enumerate(joints):
        offset, rotation = np.tile(joint.offset, (len(values), 1)), turns[joint.parent]
        for channel in joint.channels:
            axis = "xyz".index(channel[0])
            if channel.endswith("position"):
                offset[:, axis] = next(columns)
            elif channel.endswith("rotation"):
                rotation = rotation @ about(axis, np.radians(next(columns)))
            elif not (channel.endswith("scale") and np.allclose(next(columns), 1, atol=1e-3)):
                raise ValueError(f"{joint.name} uses {channel}. Export only positions and rotations.")
        places[at], turns[at] = places[joint.parent] + turn(turns[joint.parent], offset), rotation
    names, parents = tuple(joint.name for joint in joints), tuple(joint.parent for joint in joints)
    return Rig(names, parents, places[:-1].swapaxes(0, 1), turns[:-1].swapaxes(0, 1))

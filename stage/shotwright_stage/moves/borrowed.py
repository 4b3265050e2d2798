"""A move from elsewhere, made to start from the photo's view."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..array_file import open_archive
from ..atomic import appearing_whole
from ..cameras import Cameras, model_pivot
from ..conditions_file import read_cameras
from ..conform import MODEL_FPS, Size
from ..errors import InputError, reading
from ..limits import MAX_ARRAY_FILE_BYTES, MAX_VIDEO_PIXELS, check_size
from ..motions.motion import Motion
from ..motions.motion_file import read_recording
from ..motions.recording import check_rate
from ..rotations import to_matrices, to_quaternions


@dataclass(frozen=True)
class BorrowedMove:
    poses: np.ndarray  # [F,4,4]: camera to world, in OpenCV's axes
    focals: np.ndarray  # [F], in any unit
    fps: float
    pivot: float | None = None  # its subject's distance, where that is known

    @classmethod
    def of(cls, cameras: Cameras) -> "BorrowedMove":
        return cls(np.linalg.inv(cameras.w2c), cameras.K[:, 0, 0], MODEL_FPS, model_pivot(cameras.w2c[0]))

    @property
    def seconds(self) -> float:
        return (len(self.poses) - 1) / self.fps

    def rebased(self, seconds: np.ndarray, pivot: float, scale: float = 1) -> tuple[np.ndarray, np.ndarray]:
        """Poses in the photo's frame, and factors on its focal length. A move about a subject is scaled to ours."""
        relative = np.linalg.inv(self.poses[0]) @ self.poses
        turns, places = Motion(to_quaternions(relative[:, None, :3, :3]), relative[:, :3, 3], self.fps).at(seconds)
        poses = np.tile(np.eye(4), (len(seconds), 1, 1))
        poses[:, :3, :3], poses[:, :3, 3] = to_matrices(turns[:, 0]), places * scale * pivot / (self.pivot or pivot)
        return poses, np.interp(seconds * self.fps, np.arange(len(self.focals)), self.focals / self.focals[0])

    def cameras(self, frames: int, K: np.ndarray, pivot: float, scale: float) -> Cameras:
        return Cameras.posed(K, *self.rebased(np.arange(frames) / MODEL_FPS, pivot, scale))


def read_move(path: Path) -> BorrowedMove:
    """Uni3C's cam_info.json, an .npz with K and w2c, or GVHMR's output."""
    if path.suffix.lower() == ".json":
        return BorrowedMove.of(read_cam_info(path)[0])
    if path.suffix.lower() == ".npz":
        with reading(path, "cameras"), open_archive(path) as archive:
            is_gvhmr = "body_pose.npy" in archive.namelist()
        if not is_gvhmr:
            return BorrowedMove.of(read_cameras(path))
    elif path.suffix.lower() != ".pt":
        raise InputError(
            f"{path.name} is not a .json, .npz or .pt. Import it into Blender, and press Rebase onto Photo."
        )
    recording = read_recording(path)
    if not recording.camera:
        raise InputError(f"{path.name} holds a motion but no camera. Save GVHMR's K_fullimg and in-camera poses too.")
    poses, fps = recording.camera.c2w, recording.stated_fps or recording.usual_fps
    check_rate(fps)
    return BorrowedMove(poses, np.ones(len(poses)), fps)


def read_cam_info(path: Path) -> tuple[Cameras, Size]:
    with reading(path, "Uni3C's cameras (intrinsic, extrinsic, width and height)"):
        if path.stat().st_size > MAX_ARRAY_FILE_BYTES >> 6:
            raise ValueError("it is far too long.")
        info = json.loads(path.read_bytes())
        size = Size(int(info["width"]), int(info["height"]))
        check_size("The render", *size, MAX_VIDEO_PIXELS)
        K = info.get("intrinsics", info["intrinsic"])
        return Cameras.checked(np.array(K, float), np.array(info["extrinsic"], float)), size


def write_cam_info(cameras: Cameras, size: Size, path: Path) -> None:
    """Uni3C's scripts read one lens for the whole shot, so each frame's goes under a key of our own."""
    lenses = {"intrinsic": cameras.K[0].tolist(), "intrinsics": cameras.K.tolist()}
    with appearing_whole(path) as draft:
        draft.write_text(json.dumps(lenses | {"extrinsic": cameras.w2c.tolist()} | size._asdict()))

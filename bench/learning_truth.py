"""Errors of a take of a synthetic scene, from what is known of that scene. Unlike tracking, this scores every take."""

import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from shotwright_backend.measuring.trajectories import compare
from shotwright_backend.training.synthetic import Scene
from shotwright_stage.cameras import project, resize_intrinsics, unproject
from shotwright_stage.conform import Size
from shotwright_stage.rotations import transform

_FINER = 2  # The discs' edges must move by less than a pixel.
_VAE_BLUR = 1.3  # pixels
_SAME_COLOUR = 0.45
_LEAST_DISC = 12  # pixels
_WALL_METRES = 5  # A step of this length moves the walls about as far as a radian does.


def camera_errors(scene: Scene, take: np.ndarray) -> dict[str, float]:
    """Each frame's camera is the one whose view of the scene is most like it, searched for from the frame before.

    The discs count, since only their parallax tells a small step from a small turn. What the photo never showed does
    not: no model could know it.
    """
    size = Size.of(take[0])
    cameras, pose, pixels, degrees, solved = scene.cameras(size, len(take)), np.zeros(6), [], [], [np.eye(4)]
    K, (_, first_depth, _) = cameras.K[0], scene.see(cameras.K[0], np.eye(4), size, scene.starts)
    fine = Size(_FINER * size.width, _FINER * size.height)
    fine_K = resize_intrinsics(K, size, fine)

    def as_w2c(pose: np.ndarray) -> np.ndarray:
        w2c = np.eye(4)
        w2c[:3, :3], w2c[:3, 3] = Rotation.from_rotvec(pose[:3]).as_matrix(), _WALL_METRES * pose[3:]
        return w2c

    def in_photo(pose: np.ndarray) -> np.ndarray:
        seen = unproject(scene.see(K, as_w2c(pose), size, scene.starts)[1], K)
        points = transform(np.linalg.inv(as_w2c(pose)), seen)
        places = project(points, K)
        columns, rows = np.moveaxis(np.clip(places, 0, np.subtract(size, 1)).astype(int), 2, 0)
        return ((places > 0) & (places < size)).all(axis=2) & (points[..., 2] < 1.3 * first_depth[rows, columns])

    def misses(pose: np.ndarray, frame: np.ndarray, known: np.ndarray) -> np.ndarray:
        view = cv2.resize(scene.see(fine_K, as_w2c(pose), fine, scene.starts)[0], size, interpolation=cv2.INTER_AREA)
        return (cv2.GaussianBlur(view / 255, (0, 0), _VAE_BLUR) - frame)[known].ravel()

    def slopes(pose: np.ndarray, *given: np.ndarray) -> np.ndarray:
        """With steps of about a third of a pixel, since the pictures are bytes."""
        return np.transpose(
            [(misses(pose + step, *given) - misses(pose - step, *given)) / 0.01 for step in np.eye(6) / 200]
        )

    points = unproject(first_depth, K).reshape(-1, 3)
    for frame, designed in zip(take[1:], cameras.w2c[1:], strict=True):
        given = frame, in_photo(pose)
        pose = least_squares(misses, pose, slopes, (-0.4, 0.4), args=given, loss="huber", f_scale=0.1, ftol=1e-3).x
        seen, wanted = (project(transform(w2c, points), K) for w2c in (as_w2c(pose), designed))
        pixels.append(np.linalg.norm(seen - wanted, axis=1).mean())
        degrees.append(np.degrees(Rotation.from_matrix(as_w2c(pose)[:3, :3] @ designed[:3, :3].T).magnitude()))
        solved.append(as_w2c(pose))
    paths = compare(np.linalg.inv(solved), np.linalg.inv(cameras.w2c), np.arange(len(take)), np.median(first_depth))
    papers = {f"fitted_{name}": paths[name] for name in ("ate", "rpe", "rre")}
    return {"scene_px": float(np.mean(pixels)), "turn_deg": float(np.mean(degrees))} | papers


def disc_errors(scene: Scene, take: np.ndarray) -> dict[str, float]:
    """ObjMC, with a disc's place taken as the middle of what has its colour. One that is lost stays where it was."""
    size, distances, lost = Size.of(take[0]), [], []
    cameras, centres = scene.cameras(size, len(take)), scene.centres(len(take))
    shown = [scene.see(K, w2c, size, now)[2] for K, w2c, now in zip(cameras.K, cameras.w2c, centres, strict=True)]
    for number, colour in enumerate(scene.colours, 1):
        place = np.argwhere(shown[0] == number).mean(axis=0)
        for frame, truth in zip(take[1:], shown[1:], strict=True):
            found, wanted = (
                np.argwhere(np.linalg.norm(frame - colour, axis=2) < _SAME_COLOUR),
                np.argwhere(truth == number),
            )
            place = found.mean(axis=0) if len(found) >= _LEAST_DISC else place
            if len(wanted) >= _LEAST_DISC:
                distances.append(np.linalg.norm(place - wanted.mean(axis=0)))
                lost.append(len(found) < _LEAST_DISC)
    return {"disc_px": float(np.mean(distances)), "discs_lost": float(np.mean(lost))}

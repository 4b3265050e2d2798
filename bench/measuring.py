"""python -m bench.measuring [FOLDER]: `measure` on clips that Blender renders. FOLDER keeps them for the next run."""

import collections
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import psutil

from shotwright_backend.measuring import measure_file
from shotwright_backend.measuring.trajectories import angles
from shotwright_protocol.scores import Score
from shotwright_stage.cameras import Cameras, centred_intrinsics, unproject
from shotwright_stage.conditions import Conditions
from shotwright_stage.conditions_file import write_conditions
from shotwright_stage.conform import MODEL_FPS, Size
from shotwright_stage.moves.move import Move
from shotwright_stage.moves.path import cameras_for
from shotwright_stage.photo_file import read_photo
from shotwright_stage.photo_set import PhotoSet
from shotwright_stage.pivot import pivot_distance
from shotwright_stage.scenery import Scenery
from shotwright_stage.shot import Shot
from shotwright_stage.video.clips import model_frames
from shotwright_stage.video.outputs import write_output
from tests import room

ROOT = Path(__file__).parents[1]
PHOTO_POSE, SUBJECT = room.pose((0, 0, 1.5), tilt=-6), 5.0


class Clip(NamedTuple):
    scene: str
    moves: str
    frames: int = 33
    size: Size = Size(512, 320)
    travel: float = 0  # metres that a large object crosses, of which the conditions say nothing

    def __str__(self) -> str:
        return f"{self.scene}, {self.moves}" + ", an unmarked mover" * bool(self.travel)

    def cameras(self, moves: str) -> Cameras:
        still = Cameras.still(centred_intrinsics(0.8 * self.size.width, self.size), self.frames)
        return cameras_for(list(map(Move.parse, moves.split())), still, SUBJECT, PHOTO_POSE[2, :3])


CLIPS = (
    Clip("room", "orbit-right:30", 81, Size(768, 480)),
    Clip("room", "truck-left:0.8 handheld:1", travel=3),
    Clip("room", "pan-right:100", 49),
    Clip("room", "dolly-zoom:1.5"),
    Clip("street", "dolly-in:4 tilt-up:8"),
    Clip("street", "pedestal-up:1 roll-left:20", travel=3),
    Clip("bare", "truck-left:0.8", 9),
)


def main(folder: Path) -> None:
    print("| Clip | Error | Worst rotation | Told another move | Baseline | Verdicts: true, other, frozen, half |")
    for number, clip in enumerate(CLIPS):
        photo_set, video = render(clip, folder / str(number))
        true, other = clip.cameras(clip.moves), clip.cameras("orbit-left:15")
        double = Cameras(true.K, true.w2c @ true.w2c)
        frozen = video.with_name("frozen.mp4")
        write_output([photo_set.photo] * clip.frames, clip.frames, MODEL_FPS, "previs", frozen)
        pairs = (video, true), (video, other), (frozen, true), (video, double)
        scores = [measure_file(path, conditions_of(photo_set, cameras)) for path, cameras in pairs]
        # The design is a place to look, so the second figure shows that the first does not come from it.
        zooms = not np.allclose(true.K, other.K)
        turns = worst_turn(scores[0], true), "-" if zooms else worst_turn(scores[1], true)
        plain = np.degrees(angles(baseline(video, photo_set, true) @ np.linalg.inv(true.w2c)))
        error = "-" if scores[0].track_error_px is None else f"{scores[0].track_error_px:.2f} px"
        lost = f"lost at frame {np.isnan(plain).argmax()}" if np.isnan(plain).any() else f"{plain.max():.2f}"
        print(f"| {clip} | {error} | {' | '.join(turns)} | {lost} | {', '.join(each.verdict for each in scores)} |")

    photo_set, video = render(CLIPS[0], folder / "0")
    true = CLIPS[0].cameras(CLIPS[0].moves)
    write_conditions(conditions := conditions_of(photo_set, true), saved := folder / "conditions.npz")
    command = [sys.executable, "-m", "shotwright_backend", "measure", str(video), "--conditions", str(saved), "--json"]
    print(f"Load average: {psutil.getloadavg()[0]:.1f}")
    timed("Decoding alone", lambda: collections.deque(model_frames(video, photo_set.size), maxlen=0))
    timed("Baseline", lambda: baseline(video, photo_set, true))
    timed("measure_file", lambda: measure_file(video, conditions))
    timed("Every fourth frame, as for previs", lambda: measure_file(video, conditions, every=4))
    timed("The whole command", lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))


def render(clip: Clip, folder: Path) -> tuple[PhotoSet, Path]:
    cameras, video = clip.cameras(clip.moves), folder / "clip.mp4"
    if not video.exists():
        folder.mkdir(parents=True, exist_ok=True)
        c2w = PHOTO_POSE @ np.linalg.inv(cameras.w2c)
        np.savez(folder / "cameras.npz", K=cameras.K, c2w=c2w, size=clip.size, scene=clip.scene, travel=clip.travel)
        python = Path(subprocess.check_output([ROOT / "scripts/bpy-env", "4.5"], text=True).strip(), "bin/python")
        subprocess.run([python, "-P", ROOT / "bench/filmed_scenes.py", folder], check=True, stdout=subprocess.DEVNULL)
        frames = (read_photo(path).pixels for path in sorted(folder.glob("frames/*.png")))
        write_output(frames, clip.frames, MODEL_FPS, "previs", video)
    return PhotoSet(read_photo(folder / "frames/0000.png").pixels, np.load(folder / "depth.npy"), cameras.K[0]), video


def conditions_of(photo_set: PhotoSet, cameras: Cameras) -> Conditions:
    return Shot(Scenery(photo_set), cameras, photo_set.size, pivot_distance(photo_set.depth)).conditions()


def worst_turn(score: Score, true: Cameras) -> str:
    if not score.cameras:
        return "-"
    solved = {
        at: np.array(w2c) @ np.linalg.inv(score.cameras.photo_w2c) for at, w2c in enumerate(score.cameras.w2c) if w2c
    }
    worst = np.degrees(angles(np.array([*solved.values()]) @ np.linalg.inv(true.w2c[[*solved]]))).max()
    return f"{worst:.2f}" + f" ({len(solved)} frames)" * (len(solved) < len(true))


def baseline(video: Path, photo_set: PhotoSet, cameras: Cameras) -> np.ndarray:
    """OpenCV as it comes: the first frame's corners, chained Lucas-Kanade at full size, and solvePnPRansac."""
    greys = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in model_frames(video, photo_set.size))
    before, poses = next(greys), np.full((len(cameras), 4, 4), np.nan)
    poses[0] = np.eye(4)
    if (places := cv2.goodFeaturesToTrack(before, 300, 0.01, 10, mask=(photo_set.depth > 0).view("u1"))) is None:
        return poses
    points = unproject(photo_set.depth, photo_set.K)[tuple(places[:, 0, ::-1].astype(int).T)]
    for at, grey in enumerate(greys, 1):
        places, found, _ = cv2.calcOpticalFlowPyrLK(before, grey, places, places.copy())
        places, points, before = places[found[:, 0] > 0], points[found[:, 0] > 0], grey
        if len(points) < 6 or not (pose := cv2.solvePnPRansac(points, places + 0.5, cameras.K[at], np.zeros(4)))[0]:
            break
        poses[at] = np.vstack([np.hstack([cv2.Rodrigues(pose[1])[0], pose[2]]), (0, 0, 0, 1)])
    return poses


def timed(name: str, work: Callable[[], object]) -> None:
    def clocks() -> np.ndarray:
        return np.array([time.perf_counter(), sum(psutil.Process().cpu_times()[:4])])

    runs = []
    for _ in range(5):
        started = clocks()
        work()
        runs.append(clocks() - started)
    print("{}: {:.2f} s, and {:.2f} s of CPU time".format(name, *np.median(runs, axis=0)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve())

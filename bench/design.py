"""python -m bench.design: what objects, drags, tracks and a growing set cost, beside the same shot without them."""

import collections
import dataclasses
import itertools
import tempfile
import tracemalloc
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from shotwright_backend.engines.previs import PrevisEngine
from shotwright_backend.studio import LocalStudio
from shotwright_protocol.progress import Reporter
from shotwright_protocol.tasks import Delivery, Settings
from shotwright_stage.action.action import Action, Handle
from shotwright_stage.action.tracing import trace
from shotwright_stage.cameras import translation
from shotwright_stage.conditions import Conditions
from shotwright_stage.conform import Size
from shotwright_stage.long_shot import film
from shotwright_stage.shot import Shot
from shotwright_stage.video.clips import model_frames

from .common import median_seconds
from .rasteriser import orbit

SIZE = Size(768, 480)


def main() -> None:
    studio = LocalStudio(lambda progress: None)
    for work in (points, previs, trace):
        work(designed(5))
    print("| Frames | Points | Previs | Tracks and boxes | Tracking a clip | Peak memory of the windows |")
    for frames in (81, 209, 801):
        plain, with_action = partial(orbit, SIZE, frames), partial(designed, frames)
        cells = [
            " / ".join(f"{median_seconds(partial(work, shot()), 1, False):.2f}" for shot in (with_action, plain)) + " s"
            for work in (points, previs, trace)
        ]
        with tempfile.TemporaryDirectory() as folder:
            studio.shoot("previs", with_action().conditions(), Settings(), Delivery(), clip := Path(folder, "clip.mp4"))
            ours, floor = partial(studio.track_clip, clip, SIZE, None), partial(flow_alone, clip)
            cells.append(" / ".join(f"{median_seconds(work, 1, False):.1f}" for work in (ours, floor)) + " s")
        print(f"| {frames} | {' | '.join(cells)} | {windows_peak(with_action()) / 1e6:.0f} MB |")


def designed(frames: int) -> Shot:
    """A tenth of the picture slides, with one drag on it and one on the set."""
    shot, mask = orbit(SIZE, frames), np.zeros(SIZE[::-1], np.uint8)
    mask[150:340, 300:494] = 255
    scenery = dataclasses.replace(shot.scenery, object_masks=[mask])
    anchors = np.array([scenery.cloud.points[100_000], scenery.cutouts[0].points()[9000]], float)
    offsets = np.linspace((0, 0, 0), (0.4, 0, 0), frames)
    handles = [Handle(x, y, z, 0.3, owner, False) for owner, (x, y, z) in enumerate(anchors)]
    action = Action(np.array([[translation(each)] for each in offsets]), handles, anchors + 1.3 * offsets[:, None])
    return dataclasses.replace(shot, scenery=dataclasses.replace(scenery), action=action)


def drain(frames: Iterable[object]) -> None:
    collections.deque(frames, maxlen=0)


def points(shot: Shot) -> None:
    drain(shot.conditions().frames())


def previs(shot: Shot) -> None:
    drain(PrevisEngine().generate(shot.conditions(), Settings(), Reporter(lambda progress: None)))


def flow_alone(clip: Path) -> None:
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    for pair in itertools.pairwise(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in model_frames(clip, SIZE)):
        drain(flow.calc(before, after, None) for before, after in (pair, pair[::-1]))  # type: ignore[call-overload]


def windows_peak(shot: Shot) -> int:
    """With a model that copies its point render, and the photo's depth as every estimate."""

    def copy(number: int, window: Conditions, tail: np.ndarray | None) -> np.ndarray:
        return np.array([frame.render for frame in window.frames()]) / np.float32(255)

    tracemalloc.start()
    drain(film(shot.conditions(), copy, True, lambda picture, focal_px: shot.scenery.photo_set.depth))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


if __name__ == "__main__":
    main()

"""Tracks and boxes from a clip, by chained optical flow. It needs no model."""

from collections.abc import Iterable

import cv2
import numpy as np
from scipy.spatial import KDTree

from shotwright_protocol.progress import Reporter
from shotwright_stage.conform import Size, model_frame_count
from shotwright_stage.errors import InputError
from shotwright_stage.limits import MAX_OBJECTS, MAX_TRACKS
from shotwright_stage.tracks import Kind, Tracks

_TRACKS = 900  # at any one time. Wan-Move was shown up to 1,024.
_SLACK_PIXELS = 0.7  # A point that does not come back this near has been hidden.
_NEIGHBOURS = np.array([(5, 0), (-5, 0), (0, 5), (0, -5)], np.float32)
_RESEED_EVERY = 8  # frames
_MOVING_SHARE = 0.02  # of the diagonal: how far a thing must stray from the background's motion
_SMALLEST_THING = 4  # tracks


def extract_motion(frames: Iterable[np.ndarray], size: Size, expected: int, report: Reporter) -> Tracks:
    """Points that come into view later are tracked too, so that every window of a long clip has some."""
    spacing = np.sqrt(size.width * size.height / _TRACKS)
    grid = Size(max(round(size.width / spacing), 1), max(round(size.height / spacing), 1))
    cells = (np.indices(grid[::-1])[::-1].reshape(2, -1).T + 0.5).astype(np.float32) * np.divide(size, grid, dtype="f")
    tracker, history = _Tracker(cells, size), []
    for at, frame in enumerate(frames):
        report("Tracking the clip", at, expected)
        tracker.follow(frame)
        if at and (at % _RESEED_EVERY == 0 or tracker.alive.sum() < len(cells) / 3):
            bare = np.delete(
                cells, (tracker.places[tracker.alive] * grid // size @ (1, grid.width)).astype(int), axis=0
            )
            # The room that is left is shared out over the rest of the clip.
            room = (MAX_TRACKS - len(tracker.places)) // max((expected - at) // (2 * _RESEED_EVERY), 1)
            tracker.add(bare[np.random.default_rng(at).permutation(len(bare))[:room]])
        history.append((tracker.places, tracker.alive))
    origins = tracker.origins
    if len(history) < 2:
        raise InputError("The clip is too short to have any motion. Use one of at least a tenth of a second.")

    history += history[-1:] * (model_frame_count(len(history)) - len(history))
    positions, visible = np.tile(origins, (len(history), 1, 1)), np.zeros((len(history), len(origins)), bool)
    for at, (places, alive) in enumerate(history):
        positions[at, : len(places)], visible[at, : len(alive)] = places, alive
    boxes = _boxes(positions[:, : len(cells)], visible[:, : len(cells)], grid, size)
    return Tracks(positions, visible, np.full(len(origins), Kind.CLIP, np.uint8), boxes)


class _Tracker:
    """A lost point goes on with the visible one that was most like it, and a new one is traced back likewise."""

    def __init__(self, places: np.ndarray, size: Size) -> None:
        self.places, self.origins, self.alive = places, places, np.ones(len(places), bool)
        self._size, self._leaders, self._steps = size, np.arange(len(places)), np.zeros_like(places)
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        self._grey: np.ndarray | None = None

    def follow(self, frame: np.ndarray) -> None:
        before, self._grey = self._grey, cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        if before is None:
            return
        forward = self._flow.calc(before, self._grey, None)  # type: ignore[call-overload]
        self._backward = self._flow.calc(self._grey, before, None)  # type: ignore[call-overload]
        steps = _sample(forward, self.places)
        moved, slack = self.places + steps, _SLACK_PIXELS + 0.1 * np.linalg.norm(steps, axis=1)
        returns = np.linalg.norm(steps + _sample(self._backward, moved), axis=1) < slack
        # Flow is smeared across a moving outline, which would sweep the points beside it along (Sundaram et al., 2010).
        around = [_sample(forward, self.places + offset) for offset in _NEIGHBOURS]
        smooth = np.linalg.norm(around - steps, axis=2).max(axis=0) < slack
        self.alive = self.alive & returns & smooth & ((moved >= 0) & (moved < self._size)).all(axis=1)
        if self.alive.any():
            orphans, travelled = ~self.alive[self._leaders], self.places - self.origins
            self._leaders[orphans] = self._most_alike(self.places[orphans], travelled[orphans], travelled, 2)
            self._steps = steps[self._leaders]
            self.places = self.places + self._steps

    def add(self, places: np.ndarray) -> None:
        origins, steps = places, -_sample(self._backward, places)
        if self.alive.any():
            origins = places + (self.origins - self.places)[self._most_alike(places, steps, self._steps, 50)]
        self._leaders = np.append(self._leaders, np.arange(len(places)) + len(self.places))
        self.places, self.origins = np.vstack([self.places, places]), np.vstack([self.origins, origins])
        self.alive, self._steps = np.append(self.alive, np.ones(len(places), bool)), np.vstack([self._steps, steps])

    def _most_alike(self, places: np.ndarray, motions: np.ndarray, known: np.ndarray, weight: float) -> np.ndarray:
        """For each, the visible point that is nearest in place and in motion."""
        visible = np.flatnonzero(self.alive)
        tree = KDTree(np.hstack([self.places, weight * known])[visible])
        return visible[tree.query(np.hstack([places, weight * motions]))[1]]


def _sample(field: np.ndarray, places: np.ndarray) -> np.ndarray:
    if not len(places):
        return places
    centres = (places - np.float32(0.5))[None]
    return cv2.remap(field, centres[..., 0], centres[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0]


def _boxes(positions: np.ndarray, visible: np.ndarray, grid: Size, size: Size) -> np.ndarray:
    """One for each patch of the first frame that moves against the rest, which a homography describes."""
    strayed, farthest = np.zeros_like(positions[0]), np.zeros(positions.shape[1])
    for at in range(1, len(positions)):
        if (seen := visible[at]).sum() >= 8:
            start, end = positions[at - 1, seen], positions[at, seen]
            if (camera := cv2.findHomography(start, end, cv2.LMEDS)[0]) is not None:
                strayed[seen] += end - cv2.perspectiveTransform(start[None], camera)[0]
                farthest = np.maximum(farthest, np.linalg.norm(strayed, axis=1))
    # A point that is soon lost was most likely swept along by an outline.
    moving = (farthest > _MOVING_SHARE * np.hypot(*size)) & visible[min(_RESEED_EVERY, len(visible) // 2)]
    labels = cv2.connectedComponents(moving.reshape(grid[::-1]).astype(np.uint8), connectivity=4)[1].ravel()
    sizes = np.bincount(labels)[1:]
    things = [number + 1 for number in np.argsort(-sizes)[:MAX_OBJECTS] if sizes[number] >= _SMALLEST_THING]
    boxes, margin = np.zeros((len(positions), len(things), 5), np.float32), np.divide(size, grid) / 2
    for number, label in enumerate(things):
        first = positions[0, labels == label]
        corners = np.array([first.min(axis=0) - margin, first.max(axis=0) + margin])
        for at, seen in enumerate(visible[:, labels == label]):
            if (
                seen.sum() >= 2
            ):  # The box goes and grows as the points that are left do, so it does not shrink with them.
                start, now = first[seen], positions[at, labels == label][seen]
                scale = np.linalg.norm(now - now.mean(0)) / np.linalg.norm(start - start.mean(0))
                box = (corners - start.mean(0)) * scale + now.mean(0)
                boxes[at, number] = *box.ravel(), size.height / max(box[1, 1], 1)  # What stands lower is nearer.
    return boxes

"""What models can tell about a photo: depth, focal length, gravity, people and objects."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shotwright_protocol.progress import Reporter
from shotwright_protocol.tasks import DepthModel, Pick
from shotwright_stage.errors import InputError
from shotwright_stage.survey import Estimate

from ..checkpoints import Unavailable
from ..hardware import device
from .depth_pro import DepthPro
from .geocalib import GeoCalib
from .people import MOVERS, Detector, KeypointFinder
from .segmenter import Segmenter
from .zoedepth import ZoeDepth


class Perception:
    """Loads each model on first use, and keeps it."""

    @cached_property
    def _depth_pro(self) -> DepthPro:
        return DepthPro()

    @cached_property
    def _zoedepth(self) -> ZoeDepth:
        return ZoeDepth()

    @cached_property
    def _geocalib(self) -> GeoCalib:
        return GeoCalib()

    @cached_property
    def _detector(self) -> Detector:
        return Detector()

    @cached_property
    def _segmenter(self) -> Segmenter:
        return Segmenter()

    @cached_property
    def _keypoint_finder(self) -> KeypointFinder:
        return KeypointFinder()

    def find_people(self, photo: np.ndarray, report: Reporter) -> tuple[np.ndarray, np.ndarray | None]:
        """The fields of a Crowd."""
        report("Finding people")
        boxes = self._detector.people(photo)
        if not len(boxes):
            return np.zeros(photo.shape[:2], np.uint8), None
        report("Outlining people")
        labels = self._segmenter.labels(photo, boxes)
        report("Finding keypoints")
        try:
            return labels, self._keypoint_finder(photo, boxes)
        except Unavailable:  # Alignment then goes by the outlines, and says so.
            return labels, None

    def outline(
        self, photo: np.ndarray, picks: Sequence[Pick], find_movers: bool, report: Reporter
    ) -> dict[str, np.ndarray]:
        report("Outlining")
        masks = np.array([self._segmenter.mask(photo, np.array(pick)) for pick in picks])
        if not masks.any(axis=(1, 2)).all():
            raise InputError("Nothing was found there. Draw a box around the object.")
        found = {"masks": masks * np.uint8(255)}
        if find_movers:
            report("Finding what may move")
            found["movers"] = np.zeros(photo.shape[:2], np.uint8)
            for left, top, right, bottom in np.maximum(self._detector.boxes(photo, MOVERS), 0).round().astype(int):
                found["movers"][top:bottom, left:right] = 255
        return found

    def estimate(
        self, photo: np.ndarray, focal_px: float | None, model: DepthModel | None, geocalib: bool, report: Reporter
    ) -> Estimate:
        depth = up = None
        if model == "auto":
            model = "depth-pro" if device() == "cuda" else "zoedepth"
        if model == "depth-pro":
            report("Estimating depth (Depth Pro)")
            depth, focal_px = self._depth_pro(photo, focal_px)
        elif model == "zoedepth":
            report("Estimating depth (ZoeDepth)")
            depth = self._zoedepth(photo)
        if geocalib:
            report("Finding gravity (GeoCalib)")
            up, focal_px = self._geocalib(photo, focal_px)
        return Estimate(depth, focal_px, up)

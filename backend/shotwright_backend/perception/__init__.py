"""What models can tell about a photo: depth, focal length, gravity and people."""

from functools import cached_property

import numpy as np

from shotwright_protocol.progress import Reporter
from shotwright_protocol.tasks import DepthModel
from shotwright_stage.survey import Estimate

from ..checkpoints import Unavailable
from ..hardware import device
from .depth_pro import DepthPro
from .geocalib import GeoCalib
from .people import Detector, KeypointFinder, Segmenter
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
        boxes = self._detector(photo)
        if not len(boxes):
            return np.zeros(photo.shape[:2], np.uint8), None
        report("Outlining people")
        labels = self._segmenter(photo, boxes)
        report("Finding keypoints")
        try:
            return labels, self._keypoint_finder(photo, boxes)
        except Unavailable:  # Alignment then goes by the outlines, and says so.
            return labels, None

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

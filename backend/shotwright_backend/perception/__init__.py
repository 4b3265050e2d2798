"""What models can tell about a photo: depth, focal length and gravity."""

from functools import cached_property

import numpy as np

from shotwright_protocol.progress import Reporter
from shotwright_protocol.tasks import DepthModel
from shotwright_stage.survey import Estimate

from ..hardware import device
from .depth_pro import DepthPro
from .geocalib import GeoCalib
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

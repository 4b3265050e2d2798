from typing import Any

import numpy as np
import torch

from shotwright_stage.errors import InputError

from ..hardware import device


class GeoCalib:
    """Gravity and focal length from the photo's perspective, for sets with no level floor."""

    def __init__(self, weights: str = "pinhole") -> None:
        try:
            import geocalib
        except ImportError as error:
            raise InputError(
                "GeoCalib is not installed beside the backend. "
                "Run `pip install git+https://github.com/cvg/GeoCalib`, or level by the floor."
            ) from error
        self.network: Any = geocalib.GeoCalib(weights)

    def __call__(self, photo: np.ndarray, focal_px: float | None) -> tuple[np.ndarray, float]:
        pixels = torch.tensor(photo, device=device()).permute(2, 0, 1) / 255
        priors = {"focal": torch.tensor(focal_px, device=device())} if focal_px else {}
        found = self.network.calibrate(pixels, priors=priors)
        # Despite its name, this vector is (0, -1, 0) for a level camera: it points up.
        return found["gravity"].vec3d[0].double().cpu().numpy(), focal_px or float(found["camera"].f[0, 1])

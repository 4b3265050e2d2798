import bpy
import numpy as np

from shotwright_stage.conform import AREAS

from .framing import shot_size
from .worker.messages import View


def view_of(scene: bpy.types.Scene, cameras: list[tuple[np.ndarray, np.ndarray]]) -> View:
    K, w2c = map(np.array, zip(*cameras, strict=True))
    return View(K, w2c, shot_size(scene), AREAS[scene.shotwright.resolution])

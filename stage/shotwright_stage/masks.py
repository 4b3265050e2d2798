"""Masks over a picture, and other planes that are treated alike."""

import math

import numpy as np
from PIL import Image

from .conform import Size


def pixel_scale(image: np.ndarray) -> float:
    """How much finer than 480p an image is."""
    return math.sqrt(image.shape[0] * image.shape[1] / (480 * 768))


def grow(values: np.ndarray, radius: int) -> np.ndarray:
    """The maximum over a square."""
    for _ in range(radius):
        padded = np.pad(values, 1, mode="edge")
        rows = np.maximum(np.maximum(padded[:-2], padded[2:]), padded[1:-1])
        values = np.maximum(np.maximum(rows[:, :-2], rows[:, 2:]), rows[:, 1:-1])
    return values


def resize_mask(mask: np.ndarray, size: Size) -> np.ndarray:
    """uint8, 255 or 0. A mask that has any pixel keeps one, however small it becomes."""
    shares = np.asarray(Image.fromarray((mask > 0).astype(np.float32)).resize(size, Image.Resampling.BOX))
    return (shares >= min(0.5, shares.max() or 1)) * np.uint8(255)

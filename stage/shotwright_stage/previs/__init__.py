"""The set seen through a camera with its holes filled: a quick look that needs no diffusion."""

from .renderer import Previs

__all__ = ["Previs"]

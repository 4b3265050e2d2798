"""The people in a shot, as meshes that move."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..conditions import Figures
from ..conform import Size
from ..rotations import transform
from .mesh_rasteriser import Surface, draw_figures


@dataclass(frozen=True)
class Actor:
    faces: np.ndarray  # [M,3]
    colours: np.ndarray  # [V,3], 0..1
    hands: np.ndarray  # [V]: 1 on the left hand, 2 on the right
    vertices: Callable[[int], np.ndarray]  # [V,3] at a frame of the shot, in the set's frame
    with_own_hands: Callable[[int, np.ndarray], np.ndarray] | None = None  # the same, with HaMeR's hands put on


class Cast:
    def __init__(self, actors: Sequence[Actor]) -> None:
        self.actors = actors
        starts = np.cumsum([0, *(len(actor.colours) for actor in actors)])
        self._surface = Surface.of(
            np.concatenate([actor.faces + start for actor, start in zip(actors, starts, strict=False)]),
            np.concatenate([actor.colours for actor in actors]),
            np.concatenate([actor.hands for actor in actors]),
        )

    def vertices(self, frame: int) -> np.ndarray:
        return np.concatenate([actor.vertices(frame) for actor in self.actors])

    def drawn_from(self, frames: int) -> Iterator[np.ndarray]:
        for actor in self.actors:
            yield from (actor.faces, actor.colours, actor.hands)
            for frame in range(frames):
                yield (mesh := actor.vertices(frame))
                if actor.with_own_hands:
                    yield actor.with_own_hands(frame, mesh)

    def draw(self, frame: int, to_model: np.ndarray, K: np.ndarray, w2c: np.ndarray, size: Size) -> Figures:
        """`to_model` takes the set's points to the model's world, where the camera is."""

        def drawn(meshes: list[np.ndarray]) -> Figures:
            return draw_figures(self._surface, transform(to_model, np.concatenate(meshes)), K, w2c, size)

        meshes = [actor.vertices(frame) for actor in self.actors]
        figures = drawn(meshes)
        if not any(actor.with_own_hands for actor in self.actors):
            return figures
        pairs = zip(self.actors, meshes, strict=True)
        gloved = [actor.with_own_hands(frame, mesh) if actor.with_own_hands else mesh for actor, mesh in pairs]
        return figures._replace(hands=drawn(gloved).hands)

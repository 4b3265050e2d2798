"""A long shot as overlapping windows that are each short enough for the model."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np

from .cameras import Cameras, to_model_world
from .conditions import Conditions

Item = TypeVar("Item")


def split(conditions: Conditions) -> Iterator[tuple[range, Conditions]]:
    """To be used in order. Each frame is drawn or read once, and only one window's are held."""
    spans = conditions.windows()
    if len(spans) == 1 and not conditions.earlier:
        yield spans[0], conditions
        return
    frames, figures = _Sliding(conditions.frames), _Sliding(conditions.figures) if conditions.figures else None
    for span in spans:
        cameras = conditions.cameras.take(np.array(span))
        yield (
            span,
            replace(
                conditions,
                cameras=_rebased(cameras) if span.start else cameras,
                frames=frames.over(span),
                figures=figures.over(span) if figures else None,
                tracks=conditions.tracks and conditions.tracks.over(span),
                source=None,
                earlier=None,
            ),
        )


def _rebased(cameras: Cameras) -> Cameras:
    """The weights expect each clip in a world of its own, about a subject on the first camera's axis."""
    subject = cameras.w2c[0, :3, 3]
    pivot = max(subject[2], 0.2 * float(np.linalg.norm(subject)), 1e-3)
    return Cameras(cameras.K, cameras.w2c @ to_model_world(cameras.w2c[0], pivot))


class _Sliding(Generic[Item]):
    def __init__(self, source: Callable[[], Iterator[Item]]) -> None:
        self._source = source
        self._upcoming: Iterator[Item] | None = None  # A video that the engine never reads may not be there at all.
        self._held: list[Item] = []
        self._first = 0

    def over(self, span: range) -> Callable[[], Iterator[Item]]:
        def items() -> Iterator[Item]:
            self._upcoming = self._upcoming or itertools.islice(self._source(), span.start, None)
            self._held, self._first = self._held[span.start - self._first :], span.start
            self._held += itertools.islice(self._upcoming, len(span) - len(self._held))
            return iter(self._held)

        return items

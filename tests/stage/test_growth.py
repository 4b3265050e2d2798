"""The model here draws the ray-traced room, but invents another colour for whatever its conditions leave open."""

import dataclasses

import numpy as np
import pytest

from shotwright_stage.cameras import Cameras, resize_intrinsics
from shotwright_stage.conditions import Earlier
from shotwright_stage.conform import Size
from shotwright_stage.depth import fit_depth
from shotwright_stage.long_shot import film
from shotwright_stage.photo_set import PhotoSet
from shotwright_stage.scenery import Scenery
from shotwright_stage.shot import Shot
from tests import room

SIZE, COUNT = Size(240, 160), 209
K = resize_intrinsics(room.K, Size(room.WIDTH, room.HEIGHT), SIZE)
# Out past the photo's edge, back, and out again.
POSES = [room.pose((x, 0, 1.5)) for x in np.interp(range(COUNT), (0, 64, 128, 208), (0, 5, 0, 5))]


class Dreamer:
    def __init__(self, conditions):
        self.spans = conditions.windows()

    def make_window(self, number, window, tail):
        frames = []
        for at, (render, holes) in zip(self.spans[number], window.frames(), strict=True):
            picture = room.trace(POSES[at], K, SIZE)[0]
            frames.append(np.where(holes[..., None], np.roll(picture, self.spans[number].start // 64, axis=2), render))
            frames[-1][0, 0] = at  # so that `estimate_depth` knows the view
        return np.array(frames) / np.float32(255)

    def estimate_depth(self, picture, focal_px):
        candidates = [room.trace(pose, K, SIZE) for pose in POSES[max(int(picture[0, 0, 0]) - 6, 0) :][:13]]
        depth = min(candidates, key=lambda each: np.abs(each[0].astype(int).sum(2) - picture.sum(2)).mean())[1]
        return 2.5 * depth + 1.5


def conditions():
    scenery = Scenery(PhotoSet(*room.trace(POSES[0], K, SIZE), K))
    return Shot(scenery, Cameras.checked(K, np.linalg.inv(POSES) @ POSES[0]), SIZE, 4).conditions()


def filmed(given, grows=True):
    dreamer = Dreamer(given)
    frames = film(given, dreamer.make_window, True, dreamer.estimate_depth if grows else None)
    return np.array([frame / 255 if frame.dtype == np.uint8 else frame for frame in frames]) * 255


def test_a_place_looks_the_same_on_the_way_back():
    grown, forgetful = filmed(conditions()), filmed(conditions(), grows=False)
    assert np.abs(forgetful[-1] - forgetful[64])[:, 160:].mean() > 40
    assert np.abs(grown[-1] - grown[64])[:, 160:].mean() < 5


@pytest.mark.parametrize("length", [1, 6, 17, 70])
def test_an_extension_keeps_the_take_and_loses_no_frame(length):
    take = [room.trace(pose, K, SIZE)[0] for pose in POSES[:length]]
    for at, picture in enumerate(take):
        picture[0, 0] = at
    extended = filmed(dataclasses.replace(conditions(), earlier=Earlier(length, take.__iter__)), grows=length == 70)
    assert len(extended) == COUNT
    kept = max(length - 16, 1)
    np.testing.assert_allclose(extended[:kept], take[:kept], atol=1e-3)
    truth = np.array([room.trace(pose, K, SIZE)[0].sum(2) for pose in POSES[:130]])  # Inventions keep the sum.
    for at in range(kept, 128):
        assert np.abs(truth[at - 1 : at + 2] - extended[at].sum(2)).mean((1, 2)).argmin() == 1 or 63 <= at <= 65
    if length == 70:  # What the take showed beyond the photo is part of the set.
        assert np.abs(extended[-1] - take[64])[:, 160:].mean() < 5


def test_depth_is_fitted_through_outliers_and_noise_is_refused():
    random = np.random.default_rng(0)
    known = random.uniform(2, 20, 5000)
    estimated = np.where(
        random.random(5000) < 0.5, random.uniform(1, 60, 5000), 3 * known * random.normal(1, 0.01, 5000) + 4
    )
    assert fit_depth(estimated, known) == pytest.approx((1 / 3, -4 / 3), rel=0.03)
    assert fit_depth(random.uniform(1, 60, 5000), known) is None
    assert fit_depth(random.normal(10, 0.1, 5000), random.normal(5, 0.05, 5000)) == pytest.approx((0.5, 0), rel=0.01)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotwright_stage.cameras import Cameras, model_pivot
from shotwright_stage.conditions import Conditions
from shotwright_stage.conform import AREAS, Size, nearest_frames, sample_times, video_size
from shotwright_stage.limits import check_size
from shotwright_stage.photo_set import PhotoSet
from shotwright_stage.scenery import Scenery
from shotwright_stage.shot import Shot
from tests import room


@pytest.mark.parametrize(
    ("photo", "resolution", "size"),
    [((1600, 1000), "480p", (768, 480)), ((900, 900), "480p", (592, 592)), ((1920, 1080), "720p", (1280, 720))],
)
def test_sizes_are_uni3cs(photo, resolution, size):
    assert video_size(*photo, AREAS[resolution]) == size


@given(st.integers(-50, 500), st.integers(1, 1000), st.sampled_from([12, 16, 24000 / 1001, 24, 25, 30, 60, 120]))
def test_a_scenes_range_is_sampled_and_delivered_by_time(first, count, fps):
    times = sample_times(first, first + count - 1, fps)
    assert len(times) % 4 == 1
    assert times[0] == first
    assert -1e-3 < times[-1] - (first + count - 1) < 4 * fps / 16
    shown = times[nearest_frames(count, fps, len(times))]
    assert np.abs(shown - (first + np.arange(count))).max() <= fps / 32 + 1e-9


def conditions_from(*poses):
    w2c = np.linalg.inv(poses) @ room.pose()
    scenery = Scenery(PhotoSet(*room.trace(room.pose()), room.K))
    return Shot(scenery, Cameras.checked(room.K, w2c), Size(room.WIDTH, room.HEIGHT), pivot=4).conditions()


def test_a_shot_opens_on_the_photo_in_the_models_world():
    conditions = conditions_from(room.pose(), room.pose((0.5, 0, 1.5)))
    first, second = conditions.frames()
    np.testing.assert_array_equal(first.render, room.trace(room.pose())[0])
    assert not first.hole_mask.any()
    assert second.hole_mask.any()
    assert model_pivot(conditions.cameras.w2c[0]) == pytest.approx(4)


def test_the_models_world_is_the_vectors(shared):
    presets = np.load(shared / "conformance/camera/presets.npz")
    assert model_pivot(presets["orbit"][0]) == pytest.approx(presets["radius"])


def test_a_shot_that_starts_elsewhere_opens_on_that_view_and_keeps_the_whole_set():
    start = room.pose((0.4, 0.5, 1.5))
    conditions = conditions_from(start, room.pose())
    assert room.overlap(room.is_red(conditions.image), room.is_red(room.trace(start)[0])) > 0.95
    source = Conditions.from_arrays(conditions.arrays(), conditions.frames).source
    np.testing.assert_array_equal(source.photo_set.photo, room.trace(room.pose())[0])
    np.testing.assert_allclose(source.w2c, conditions.cameras.w2c[1], atol=1e-9)


@pytest.mark.parametrize("shape", [(8, 1), (1, 8), (77, 10)])
def test_the_longest_photo_that_is_read_can_be_filmed(shape):
    for area in AREAS.values():
        check_size("It", *(size := video_size(*shape, area)), area)
        assert size == size.floored()

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotwright_stage.cameras import Cameras, model_pivot
from shotwright_stage.conditions import Conditions
from shotwright_stage.conform import AREAS, Size, nearest_frames, sample_times, video_size
from shotwright_stage.errors import InputError
from shotwright_stage.moves import Move, cameras_for
from shotwright_stage.photo_set import PhotoSet
from shotwright_stage.shot import Scenery, Shot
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


def end_of(text):
    cameras = cameras_for([Move.parse(text)], 5, room.K, pivot=4, up=room.pose()[2, :3])
    return room.pose() @ np.linalg.inv(cameras.w2c[-1]), cameras.K[-1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("static", room.pose()),
        ("truck-left:0.5", room.pose((-0.5, 0, 1.5))),
        ("pedestal-up:1", room.pose((0, 0, 2.5))),
        ("pan-right:20", room.pose(pan=-20)),
        ("tilt-up:15", room.pose(tilt=5)),
        ("roll-right:10", room.pose(roll=10)),
        ("orbit-right:90", room.pose((4 * np.cos(np.radians(10)),) * 2 + (1.5,), pan=90)),
    ],
)
def test_moves_end_where_their_names_say(text, expected):
    np.testing.assert_allclose(end_of(text)[0], expected, atol=1e-9)


def test_a_dolly_zoom_keeps_the_subjects_size():
    c2w, K = end_of("dolly-zoom:1")
    assert np.linalg.norm(c2w[:3, 3] - (0, 0, 1.5)) == pytest.approx(1)
    assert K[0, 0] / 3 == pytest.approx(room.K[0, 0] / 4)


@pytest.mark.parametrize("text", ["fly", "dolly-in:far", "dolly-in:nan", "zoom-in:0", "dolly-zoom:9"])
def test_impossible_moves_are_refused(text):
    with pytest.raises(InputError):
        end_of(text)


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

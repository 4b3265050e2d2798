import math

import numpy as np
import pytest

from shotwright_stage.floor import find_floor
from shotwright_stage.photo_set import PhotoSet
from shotwright_stage.pivot import pivot_distance
from shotwright_stage.survey import level_set, survey_photo
from tests import room


@pytest.mark.parametrize(("tilt", "roll", "height"), [(-10, 0, 1.5), (-35, 8, 2.5), (0, -6, 0.6), (-55, 0, 3)])
def test_the_floor_gives_the_cameras_pose_despite_noise(tilt, roll, height):
    truth, random = room.pose((0, 0, height), tilt, roll), np.random.default_rng(0)
    photo, depth = room.trace(truth)
    depth *= random.normal(1, 0.003, depth.shape) * (random.random(depth.shape) > 0.1)
    level = find_floor(PhotoSet(photo, depth, room.K))
    np.testing.assert_allclose(level.c2w()[:3, :3], truth[:3, :3], atol=math.radians(0.3))
    assert level.height == pytest.approx(height, rel=0.01)


@pytest.mark.parametrize(("name", "height", "tilt"), [("corridor_rgb.png", 1.45, -31), ("skater_rgb.jpg", 0.8, -19)])
def test_real_sensor_depth_gives_the_known_pose(shared, name, height, tilt):
    photos, stem = shared / "samples/photos", f"rgbd_{name.split('_')[0]}"
    files = photos / f"rgbd_{name}", photos / f"{stem}_depth.png", photos / f"{stem}_intrinsics.txt"
    level = find_floor(survey_photo(*files, None, "auto", False, None).photo_set)
    assert level.height == pytest.approx(height, abs=0.03)
    assert math.degrees(level.tilt) == pytest.approx(tilt, abs=1)


def test_with_no_floor_the_camera_is_level_and_says_so():
    wall = PhotoSet(np.zeros((320, 480, 3), np.uint8), np.full((320, 480), 3, np.float32), room.K)
    level, source = level_set(wall, None)
    assert (level.tilt, level.roll, source) == (0, 0, "no floor found")
    assert level.height == pytest.approx(3 * 160 / 420, rel=0.1)  # The lowest point stands on z = 0.


def test_a_given_gravity_still_finds_the_floors_height():
    truth = room.pose((0, 0, 1.2), tilt=-20, roll=5)
    level, _ = level_set(PhotoSet(*room.trace(truth), room.K), up=truth[2, :3])
    np.testing.assert_allclose(level.c2w(), truth, atol=0.01)


def test_the_pivot_is_the_foreground_unless_that_is_small():
    depth = room.trace(room.pose(tilt=0))[1]
    assert pivot_distance(depth) == pytest.approx(room.BOARD_Y)
    depth = np.full((320, 480), 8, np.float32)
    depth[100:130, 200:230] = 2
    assert pivot_distance(depth) == 8


class Sees:
    def __init__(self, focal_px):
        self.focal_px = focal_px

    def estimate(self, photo, focal_px, depth_model, geocalib):
        return np.full(photo.shape[:2], 2, np.float32), focal_px or self.focal_px, None


@pytest.mark.parametrize(
    ("focal_mm", "estimated", "source", "focal_px"),
    [(None, None, "a guess", 466.7), (None, 700, "estimated", 700), (70, 700, "as given", 933.3)],
)
def test_the_focal_length_comes_from_the_best_source(room_files, focal_mm, estimated, source, focal_px):
    survey = survey_photo(room_files / "room.png", None, None, focal_mm, "auto", False, Sees(estimated))
    assert (survey.focal_source, survey.photo_set.K[0, 0]) == (source, pytest.approx(focal_px, abs=0.1))

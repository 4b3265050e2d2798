import numpy as np
import pytest

from shotwright_stage.people.crowd import Crowd
from shotwright_stage.photo_set import PhotoSet
from shotwright_stage.rotations import transform
from tests import room
from tests.extras import WALK, alignment_errors, degrees_between, photograph, placed, stance


@pytest.mark.parametrize("seed", range(16))
def test_root_heading_and_drift_are_within_bounds(seed):
    root, heading, drift = alignment_errors(seed)
    assert root < 0.05
    assert heading < 5
    assert drift < 0.05


def test_two_people_align_separately():
    stances = [stance(-0.8, 3.1, 30), stance(0.9, 3.5, -140, 0.8)]
    photo_set, crowd, roots = photograph(stances, np.random.default_rng(0))
    for number, (truth, root) in enumerate(zip(stances, roots, strict=True), 1):
        matrix, *_ = placed(photo_set, crowd, number)
        assert np.linalg.norm(transform(matrix, WALK.root[0]) - root) < 0.05
        assert degrees_between(matrix, truth) < 5


@pytest.mark.parametrize(
    ("keypoints", "said"), [(None, "ViTPose is not installed"), (np.full((1, 17, 3), 0.6), "Too few")]
)
def test_without_keypoints_it_stands_on_the_outline_and_says_so(keypoints, said):
    photo_set, crowd, (root,) = photograph([stance(-0.8, 3.2, 10, 0.9)], np.random.default_rng(0))
    matrix, how, _ = placed(photo_set, Crowd(crowd.labels, keypoints))
    assert said in how
    assert np.linalg.norm(transform(matrix, WALK.root[0]) - root) < 0.1
    assert abs(matrix[2, 3]) < 0.02


def test_someone_cut_off_by_the_frame_is_not_shrunk_to_fit():
    photo_set, crowd, (root,) = photograph([stance(0, 1.5, 0, 0.9)], np.random.default_rng(0))
    assert crowd.labels[-1].any()
    for given in (crowd, Crowd(crowd.labels, None)):
        assert np.linalg.norm(transform(placed(photo_set, given)[0], WALK.root[0]) - root) < 0.1


def test_with_nobody_to_play_characters_stand_apart_on_open_floor_in_view():
    photo_set = PhotoSet(*room.trace(room.pose()), room.K)
    nobody = Crowd(np.zeros((room.HEIGHT, room.WIDTH), np.uint8), None)
    (first, how, _), (second, *_) = placed(photo_set, nobody, 1), placed(photo_set, nobody, 2)
    assert "no person 1" in how
    assert np.linalg.norm(first[:, 3] - second[:, 3]) > 0.6
    for matrix in (first, second):
        x, y, z = room.K @ (np.linalg.inv(room.pose()) @ matrix[:, 3])[:3]
        assert abs(matrix[2, 3]) < 0.02
        assert 0 < x / z < room.WIDTH
        assert 0 < y / z < room.HEIGHT
        assert matrix[1, 3] < room.BOARD_Y or abs(matrix[0, 3]) > 0.5

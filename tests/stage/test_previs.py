import numpy as np
import pytest

from shotwright_stage.conform import Size
from shotwright_stage.fill import resample
from shotwright_stage.masks import grow
from shotwright_stage.photo_set import PhotoSet
from shotwright_stage.previs import Previs
from tests import room

SIZE = Size(room.WIDTH, room.HEIGHT)
PHOTO, DEPTH = room.trace(room.pose())


def view(previs, c2w):
    return previs.draw(room.K, np.linalg.inv(c2w) @ room.pose(), SIZE)


@pytest.fixture(scope="module")
def previs():
    return Previs(PhotoSet(PHOTO, DEPTH, room.K))


def test_the_photos_own_view_is_the_photo(previs):
    np.testing.assert_array_equal(view(previs, room.pose()), PHOTO)


def test_a_moved_camera_sees_what_it_would_in_the_room(previs):
    moved = room.pose((0.3, 0.8, 1.6), pan=4, roll=2)
    drawn, truth = view(previs, moved), room.trace(moved)[0]
    assert np.median(np.abs(drawn.astype(int) - truth)) <= 1
    assert room.overlap(room.is_red(drawn), room.is_red(truth)) > 0.96


@pytest.mark.parametrize("blur", [1, 5], ids=["exact depth", "an estimator's soft edges"])
def test_holes_are_filled_from_the_background_with_no_smear(blur):
    depth = resample(resample(DEPTH, (room.WIDTH // blur, room.HEIGHT // blur)), SIZE)
    moved = room.pose((0.7, 0, 1.5), pan=10)
    drawn, truth = view(Previs(PhotoSet(PHOTO, depth, room.K)), moved), room.trace(moved)[0]
    clear_of_the_board = ~grow(room.is_red(truth), 4)
    assert (drawn[..., 0] > 120)[clear_of_the_board].mean() < 0.001  # Only the board is that red.
    assert room.overlap(room.is_red(drawn), room.is_red(truth)) > 0.93


def test_a_fill_stays_put_on_the_wall():
    # A level camera that trucks by whole pixels of the wall's parallax must see the same wall, shifted.
    level = room.pose(tilt=0)
    previs = Previs(PhotoSet(*room.trace(level), room.K))
    metres_a_pixel = room.WALL_Y / room.K[0, 0]
    first, second = (
        previs.draw(room.K, np.linalg.inv(room.pose((pixels * metres_a_pixel, 0, 1.5), tilt=0)) @ level, SIZE)
        for pixels in (30, 33)
    )
    uncovered = np.s_[150:225, 238:260]  # Right of the board, and behind it in the photo.
    assert not room.is_red(first[uncovered]).any()
    assert first[uncovered][..., 2].std() > 5
    assert np.abs(first[uncovered].astype(int) - np.roll(second, 3, axis=1)[uncovered]).mean() < 1


def test_a_thin_pole_keeps_its_depth():
    photo, depth = np.full((320, 480, 3), (70, 100, 190), np.uint8), np.full((320, 480), 8, np.float32)
    photo[:, 239:242], depth[:, 239:242] = (210, 60, 50), 2
    w2c = np.eye(4)
    w2c[0, 3] = 0.2
    drawn = Previs(PhotoSet(photo, depth, room.K)).draw(room.K, w2c, SIZE)
    assert np.flatnonzero(room.is_red(drawn)[160]).tolist() == [281, 282, 283]


@pytest.mark.parametrize("camera", [room.pose(pan=100), room.pose(pan=180), room.pose((0, 12, 1.5), pan=170)])
def test_looking_away_from_the_set_leaves_no_black(previs, camera):
    assert view(previs, camera).max(axis=2).min() > 20


@pytest.mark.parametrize("shape", [(16, 16), (17, 130), (130, 17)])
def test_tiny_sets_of_noise_reproduce_their_photo(shape):
    random = np.random.default_rng(0)
    photo = random.integers(0, 256, (*shape, 3), dtype=np.uint8)
    depth = (random.uniform(1, 9, shape) * (random.random(shape) > 0.3)).astype(np.float32)
    K = np.array([[50, 0, shape[1] / 2], [0, 50, shape[0] / 2], [0, 0, 1]])
    np.testing.assert_array_equal(Previs(PhotoSet(photo, depth, K)).draw(K, np.eye(4), Size.of(photo)), photo)

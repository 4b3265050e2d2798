import dataclasses

import numpy as np
import pytest

from shotwright_backend.engines.previs import PrevisEngine
from shotwright_protocol.progress import Reporter
from shotwright_protocol.tasks import Settings
from shotwright_stage.action.tracing import trace
from shotwright_stage.cameras import Cameras, translation
from shotwright_stage.conditions import Conditions
from shotwright_stage.conform import Size
from shotwright_stage.errors import InputError
from shotwright_stage.masks import grow
from shotwright_stage.photo_set import PhotoSet
from shotwright_stage.scenery import Scenery
from shotwright_stage.shot import Shot
from shotwright_stage.stand_ins import StandIns
from tests import room

TO_SET, SIZE = np.linalg.inv(room.pose()), Size(room.WIDTH, room.HEIGHT)
PHOTO, DEPTH = room.trace(room.pose())


def squares(frames, corners):
    """A magenta one, given in the room's world."""
    triangles = np.array(corners, np.float32)[[[0, 1, 2], [0, 2, 3]]]
    return StandIns(triangles, np.uint8([(255, 0, 255)] * 2), np.zeros(2, np.int32), np.tile(TO_SET, (frames, 1, 1, 1)))


def board(x, y):
    return [(x - 0.5, y, 0), (x + 0.5, y, 0), (x + 0.5, y, 1.7), (x - 0.5, y, 1.7)]


def is_magenta(picture):
    return (picture[..., 1] < 30) & (picture[..., 0] > 90) & (picture[..., 2] > 90)


def filmed(stand_ins, last_pose):
    cameras = Cameras.checked(room.K, np.linalg.inv([room.pose(), last_pose]) @ room.pose())
    return Shot(Scenery(PhotoSet(PHOTO, DEPTH, room.K)), cameras, SIZE, 4, stand_ins=stand_ins)


def pictures(shot):
    """The last frame's point render, and its previs after the trip to a server."""
    conditions = shot.conditions()
    sent = Conditions.from_arrays(conditions.arrays(), conditions.frames)
    return list(conditions.frames())[-1].render, list(PrevisEngine().generate(sent, Settings(), Reporter(repr)))[-1]


@pytest.mark.parametrize("place", [(0.5, -1), (0.2, 2)])
def test_it_moves_and_hides_or_is_hidden_as_a_real_board_would(place):
    stand_ins, pose = squares(2, board(0, room.BOARD_Y)), room.pose((0.8, 0, 1.5))
    stand_ins.poses[1] = TO_SET @ translation((*place, 0))
    (there, depth), (_, set_depth) = room.trace(pose, board_at=place), room.trace(pose)
    expected = room.is_red(there) & (depth <= set_depth)
    for picture in pictures(filmed(stand_ins, pose)):
        assert room.overlap(is_magenta(picture), expected) > 0.9


def test_one_that_stands_for_something_in_the_photo_leaves_the_photo_alone():
    shot = filmed(squares(2, board(0, room.BOARD_Y - 0.05)), room.pose())
    assert is_magenta(shot.conditions().image).mean() < 0.003
    assert all(room.overlap(room.is_red(each), room.is_red(PHOTO)) > 0.9 for each in pictures(shot))


def test_one_in_front_is_in_the_first_frame_and_hides_tracks():
    shot = filmed(squares(2, board(0.5, 3)), room.pose())
    covered = room.is_red(room.trace(room.pose(), board_at=(0.5, -1))[0])
    image = shot.conditions().image
    assert room.overlap(is_magenta(image), covered) > 0.95
    np.testing.assert_array_equal(image[~is_magenta(image)], PHOTO[~is_magenta(image)])
    tracks = trace(shot)
    is_behind = (~grow(~covered, 2) & (DEPTH > 3.8))[*tracks.positions[0].astype(int).T[::-1]]
    assert not tracks.visible[0, is_behind].any()
    assert trace(dataclasses.replace(shot, stand_ins=None)).visible[0].sum() > tracks.visible[0].sum()


def test_a_floor_that_reaches_behind_the_camera_fills_the_holes():
    floor = squares(2, [(-90, -90, 0), (90, -90, 0), (90, 90, 0), (-90, 90, 0)])
    shot = filmed(floor, room.pose(tilt=-60))
    assert dataclasses.replace(shot, stand_ins=None).frame(1).hole_mask.mean() > 128
    assert not shot.frame(1).hole_mask.any()


@pytest.mark.parametrize("change", [{"stand_in_owners": np.array([0, 1])}, {"stand_in_poses": np.zeros((3, 1, 4, 4))}])
def test_arrays_that_do_not_fit_are_refused(change):
    with pytest.raises(InputError, match=next(iter(change))):
        StandIns.from_arrays(squares(2, board(0, 3)).arrays() | change, 2)

import dataclasses
import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shotwright_stage.action import placing
from shotwright_stage.action.action import Action, Handle
from shotwright_stage.action.cutout import Cutout
from shotwright_stage.action.pulling import moved
from shotwright_stage.action.tracing import trace
from shotwright_stage.cameras import Cameras, project, translation, unproject
from shotwright_stage.conditions import Conditions
from shotwright_stage.conditions_file import read_conditions, write_conditions
from shotwright_stage.conform import window_spans
from shotwright_stage.errors import InputError
from shotwright_stage.masks import grow
from shotwright_stage.photo_set import PhotoSet
from shotwright_stage.previs import Previs
from shotwright_stage.rotations import transform
from shotwright_stage.scenery import Scenery
from shotwright_stage.shot import Shot
from shotwright_stage.steering import reads_tracks, steer
from shotwright_stage.tracks import Kind, Tracks
from tests import room

PHOTO_POSE = room.pose()
TO_SET = np.linalg.inv(PHOTO_POSE)
SET = PhotoSet(*room.trace(PHOTO_POSE), room.K)
BOARD = room.is_red(SET.photo)
SCENERY = Scenery(SET, object_masks=[BOARD * np.uint8(255)])
CORNER = transform(TO_SET, np.array([0.4, room.BOARD_Y, 1.6]))


def shot(camera_x=(0, 0), board_at=(0, 0), handles=(), paths=(), frames=2, scenery=SCENERY, pan=0):
    """Everything goes evenly from the photo to these places in the room."""
    shares = np.linspace(0, 1, frames)
    c2w = [room.pose((np.interp(share, (0, 1), camera_x), 0, 1.5), pan=share * pan) for share in shares]
    cameras = Cameras.checked(room.K, np.linalg.inv(c2w) @ PHOTO_POSE)
    poses = np.array([[TO_SET @ translation((*np.multiply(board_at, share), 0)) @ PHOTO_POSE] for share in shares])
    lines = np.array([np.linspace(handle[:3], end, frames) for handle, end in zip(handles, paths, strict=True)])
    lines = lines.reshape(-1, frames, 3).swapaxes(0, 1)
    return Shot(scenery, cameras, SET.size, 4, action=Action(poses[:, : len(scenery.object_masks)], handles, lines))


def previs_of(filmed, frame=-1):
    cameras, previs = filmed.cameras, Previs(SET, filmed.scenery.object_masks)
    return previs.draw(cameras.K[frame], cameras.w2c[frame], SET.size, parts=filmed.action.parts(frame))


def box_of(mask):
    rows, columns = np.nonzero(mask)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


@pytest.mark.parametrize("board_at", [(1.4, 0), (-1, 2), (0.5, -1)])
def test_an_object_is_drawn_where_the_room_would_have_it(board_at):
    filmed = shot((0, 0.3), board_at)
    truth = room.trace(room.pose((0.3, 0, 1.5)), board_at=board_at)[0]
    first, last = filmed.conditions().frames()
    assert first.render is SET.photo
    assert room.overlap(room.is_red(last.render), room.is_red(truth)) > 0.93
    assert room.overlap(room.is_red(previs_of(filmed)), room.is_red(truth)) > 0.96
    assert np.abs(previs_of(filmed).astype(int) - truth)[room.is_red(truth)].mean() < 4
    np.testing.assert_allclose(
        trace(filmed).boxes[-1, 0, :4].clip(0, SET.size * 2), box_of(room.is_red(truth)), atol=2.5
    )


def test_the_gap_that_an_object_leaves_is_a_hole():
    _, (_, holes) = shot(board_at=(1.4, 0)).conditions().frames()
    assert holes[BOARD].mean() > 250
    assert holes[~grow(BOARD, 4)].mean() < 1


def test_a_blurred_outline_does_not_smear_the_object():
    blurred = SET.depth.copy()
    rim = BOARD & grow(~BOARD, 3)
    blurred[rim] = 6
    heights = transform(PHOTO_POSE, Cutout.of(dataclasses.replace(SET, depth=blurred), BOARD).points())[:, 1]
    np.testing.assert_allclose(heights, room.BOARD_Y, atol=0.03)


def test_an_object_that_starts_elsewhere_opens_on_previs():
    filmed = shot(board_at=(1.4, 0))
    backwards = dataclasses.replace(filmed, action=Action(filmed.action.poses[::-1], (), filmed.action.paths))
    assert room.overlap(room.is_red(backwards.conditions().image), BOARD) == 0


@pytest.mark.parametrize("owner", [0, 1])
def test_a_drag_takes_its_surface_along_and_leaves_the_rest(owner):
    raised = CORNER + TO_SET[:3, :3] @ (0.1, 0, 0.3)
    filmed = shot(
        handles=[Handle(*CORNER, 0.6, owner, False)], paths=[raised], scenery=SCENERY if owner else Scenery(SET)
    )
    (x, y), (_, last) = project(raised, room.K).astype(int), filmed.conditions().frames()
    assert not BOARD[y, x]
    for picture in (last.render, previs_of(filmed)):
        assert room.is_red(picture)[y - 2 : y + 3, x - 2 : x + 3].all()
        assert room.overlap(room.is_red(picture)[160:], BOARD[160:]) > 0.95
        assert np.abs(picture.astype(int) - SET.photo)[:, 330:].mean() < 3  # The wall behind is out of reach.


def test_each_handle_has_its_way_at_its_own_point():
    pinned, raised = CORNER - (0.15, 0, 0), CORNER - (0, 0.3, 0)
    action = shot(handles=[Handle(*CORNER, 1, 1, False), Handle(*pinned, 0.2, 1, True)], paths=[raised, pinned]).action
    np.testing.assert_allclose(moved(np.float32([CORNER, pinned]), action.parts(1)[1]), [raised, pinned], atol=1e-4)


def test_tracks_follow_the_room_and_know_when_they_are_hidden():
    filmed = shot((0, -0.4), (1.5, 0), frames=9)
    tracks = trace(filmed)
    assert (tracks.kinds == Kind.CAMERA).sum() > 80
    assert tracks.visible[0].all()
    columns, rows = tracks.positions[0].astype(int).T
    np.testing.assert_array_equal(grow(BOARD, 3)[rows, columns], tracks.kinds == Kind.OBJECT)
    points = transform(PHOTO_POSE, unproject(SET.depth, room.K)[rows, columns].astype(float))
    points[tracks.kinds == Kind.OBJECT] += (1.5, 0, 0)
    seen = transform(np.linalg.inv(room.pose((-0.4, 0, 1.5))), points)
    np.testing.assert_allclose(tracks.positions[-1], project(seen, room.K), atol=0.05)

    depth = room.trace(room.pose((-0.4, 0, 1.5)), board_at=(1.5, 0))[1]
    inside = ((tracks.positions[-1] >= 0) & (tracks.positions[-1] < SET.size)).all(axis=1)
    columns, rows = tracks.positions[-1, inside].astype(int).T
    hidden = depth[rows, columns] < 0.98 * seen[inside, 2]
    assert hidden.sum() > 5
    assert (~inside).sum() > 3
    assert not tracks.visible[-1, ~inside].any()
    assert (tracks.visible[-1, inside] == hidden).sum() <= 2  # Those within a cell of an outline may go either way.


def test_camera_tracks_keep_off_what_stands_free_and_what_is_likely_to_move():
    movers = np.zeros(BOARD.shape, np.uint8)
    movers[200:, :150] = 255
    columns, rows = trace(shot(scenery=Scenery(SET, movers=movers))).positions[0].astype(int).T
    assert len(rows) > 80
    assert not movers[rows, columns].any()
    assert not BOARD[:200][rows[rows < 200], columns[rows < 200]].any()


def test_a_later_window_that_sees_little_of_the_photo_still_starts_with_tracks():
    filmed = shot(frames=241, scenery=Scenery(SET))
    zoomed = Cameras.posed(room.K, filmed.cameras.w2c, np.linspace(1, 4, 241))
    tracks = trace(dataclasses.replace(filmed, cameras=zoomed))
    assert all(tracks.visible[span.start].sum() > 30 for span in window_spans(241))


def test_box_maps_give_each_object_a_colour_and_put_the_nearer_on_top():
    boxes = np.float32([[(-5, 2, 20, 12, 3), (10, 6, 30, 99, 5), (0, 0, 0, 0, 0)]])
    (picture,) = Tracks(np.empty((1, 0, 2)), np.empty((1, 0)), np.empty(0), boxes).box_maps(SET.size)
    assert picture[[2, 8, 8, 0], [0, 15, 25, 0]].tolist() == [[255, 0, 0], [255, 0, 0], [0, 255, 74], [0, 0, 0]]


@settings(max_examples=25)
@given(st.floats(20, 400), st.floats(20, 150), st.floats(0.4, 1.6), st.floats(0.7, 1.4), st.sampled_from([None, 3, 7]))
def test_a_placed_object_fills_the_box_that_was_drawn(left, top, size, aspect, depth):
    points, axes = SCENERY.cutouts[0].points()[::37].astype(float), TO_SET[:3, :3]
    centre, box = placing.centre_of(points, axes), np.array([left, top, left + 105 * size * aspect, top + 178 * size])
    placement = placing.place_in_box(points, centre, axes, room.K, box, depth)
    placed = transform(placing.pose_of(placement, centre, axes, np.eye(3)), points)
    np.testing.assert_allclose(placing.box_around(placed, room.K), box, atol=0.1)
    if depth:
        assert placed[project(points, room.K)[:, 1].argmax(), 2] == pytest.approx(depth, rel=1e-3)
    else:
        assert placement.scale[0] * placement.scale[2] == pytest.approx(1)


def test_the_spline_is_catmull_rom():
    values, frames = np.array([[0.0], [1], [4], [2]]), np.array([-3, 10, 15, 12.5, 30, 40])
    found = placing.catmull_rom(np.arange(4.0) * 10, values, frames)[:, 0]
    textbook = [
        np.dot([t**3, t**2, t, 1], [[-1, 3, -3, 1], [2, -5, 4, -1], [-1, 0, 1, 0], [0, 2, 0, 0]]) / 2
        for t in (0.5, 0.25)
    ]
    np.testing.assert_allclose(found, [0, 1, *np.dot(textbook, values)[:, 0], 2, 2])


def test_a_locked_box_stays_put_under_any_camera():
    filmed = shot((0, 1), frames=5, pan=15)
    cameras = Cameras.posed(room.K, np.linalg.inv(filmed.cameras.w2c), np.linspace(1, 1.5, 5))
    poses = placing.locked_to_screen(filmed.action.poses[:, 0], room.K, cameras)[:, None]
    boxes = trace(dataclasses.replace(filmed, cameras=cameras, action=Action(poses, (), filmed.action.paths))).boxes
    np.testing.assert_allclose(boxes[:, 0, :4], np.tile(box_of(BOARD), (5, 1)), atol=0.01)


@functools.cache
def traced_conditions():
    filmed = shot((0, 0.2), (1, 0), [Handle(*CORNER, 0.5, 1, False)], [CORNER + 0.2], frames=3)
    return dataclasses.replace(filmed.conditions(), tracks=trace(filmed))


def test_a_conditions_file_keeps_the_design_the_tracks_and_the_box_maps(tmp_path):
    conditions = traced_conditions()
    write_conditions(conditions, tmp_path / "c.npz")
    np.testing.assert_equal(read_conditions(tmp_path / "c.npz").arrays(), conditions.arrays())
    np.testing.assert_array_equal(np.load(tmp_path / "c.npz")["box_map"], list(conditions.tracks.box_maps(SET.size)))


@pytest.mark.parametrize(
    "name", ["object_masks", "object_poses", "handles", "handle_paths", "tracks", "track_visible", "boxes"]
)
@pytest.mark.parametrize(
    "damage", [lambda array: array[:, 1:], lambda array: array * np.nan, lambda array: array[None]]
)
def test_damaged_arrays_are_refused(name, damage):
    arrays = traced_conditions().arrays()
    damaged = damage(arrays[name])
    if (name, damaged.size) == ("boxes", 0):
        damaged = arrays[name][1:]
    with pytest.raises(InputError):
        Conditions.from_arrays(arrays | {name: damaged}, iter)


def test_no_control_is_dropped_silently():
    assert str(steer(True, False, True, True)) == "camera and tracks"
    assert str(steer(False, False, False, True)) == "tracks"
    assert steer(True, True, False, True).caveat == ""
    assert "RealisDance" in steer(True, True, True, True).caveat
    assert "switched off" in steer(True, False, True, False).caveat
    assert "no track input" in steer(True, False, True, True, "Wan-AI/Wan2.1-I2V").caveat
    with pytest.raises(InputError, match="nothing would carry"):
        steer(False, True, True, True)
    assert reads_tracks("hub/models--Ruihang--Wan-Move-14B-480P/snapshots/0a1b/")
    assert not reads_tracks("wan_move/Wan2.1-I2V")

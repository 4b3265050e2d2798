import dataclasses

import numpy as np
import pytest

from shotwright_stage.cameras import Cameras, rotation, translation
from shotwright_stage.checks.shot import check_shot
from shotwright_stage.conform import Size
from shotwright_stage.level import Level
from shotwright_stage.moves.shortening import shortened
from shotwright_stage.people.body_file import Shape, load_body
from shotwright_stage.people.cast import Actor, Cast
from shotwright_stage.photo_set import PhotoSet
from shotwright_stage.rotations import transform
from shotwright_stage.scenery import Scenery
from shotwright_stage.shot import Shot
from tests import room
from tests.stage.test_stand_ins import squares

FRAMES, TO_SET = 41, np.linalg.inv(room.pose())
TIMES = np.linspace(0, 1, FRAMES)
SCENERY, LEVEL = Scenery(PhotoSet(*room.trace(room.pose()), room.K)), Level(np.radians(-10), 0, 1.5)
BODY = load_body(Shape(), None)


def filmed(pose_at=lambda time: room.pose(), walker=None, stand_ins=None):
    """`walker` gives the place of a character's soles at each time."""
    cameras = Cameras.checked(room.K, np.linalg.inv([pose_at(time) for time in TIMES]) @ room.pose())
    cast = walker and Cast(
        [
            Actor(
                BODY.faces,
                np.ones_like(BODY.vertices),
                np.zeros(len(BODY.vertices), int),
                lambda frame: transform(TO_SET, BODY.vertices + walker(TIMES[frame])),
            )
        ]
    )
    return Shot(SCENERY, cameras, Size(room.WIDTH, room.HEIGHT), 4, cast, stand_ins=stand_ins)


def found(shot):
    return {each.kind: each for each in check_shot(shot, LEVEL)}


def orbit(degrees):
    def pose_at(time):
        turn = rotation((0, 0, 1), np.radians(degrees * time))
        return translation((0, 4, 0)) @ turn @ translation((0, -4, 0)) @ room.pose()

    return pose_at


@pytest.mark.parametrize(
    "shot",
    [
        filmed(),
        filmed(orbit(20)),
        filmed(lambda time: room.pose((0, 2 * time, 1.5))),
        filmed(walker=lambda time: (2 * time - 1, 3.5, 0)),
        filmed(walker=lambda time: (4 * time - 2, 6, 0)),  # behind the board
        filmed(walker=lambda time: (5 * time - 6, 6, 0)),  # into the frame
        filmed(walker=lambda time: (1, 5, max(0.5 - 20 * (time - 0.5) ** 2, 0))),  # a jump
    ],
)
def test_a_sound_shot_has_no_findings(shot):
    assert not found(shot)


@pytest.mark.parametrize(
    ("kind", "pose_at", "first"),
    [
        ("holes", lambda time: room.pose(pan=50 * time), 24),  # Half the view is gone after 30 degrees.
        ("through", lambda time: room.pose((0, 5 * time, 1.5)), 32),  # The board is 4 m away.
        ("through", lambda time: room.pose((0, 0, 1.5 - 2 * time)), 31),
        ("behind", orbit(170), 25),
        ("fast", lambda time: room.pose(pan=np.interp(time, (0.5, 0.6), (0, 16))), 21),
    ],
)
def test_a_fault_of_the_move_is_found_in_time_and_shortening_cures_it(kind, pose_at, first):
    finding = found(shot := filmed(pose_at))[kind]
    assert abs(finding.first - first) <= (3 if kind == "behind" else 1)
    assert (finding.fix, finding.amount > 0.15) == ("shorten", True)
    assert not found(dataclasses.replace(shot, cameras=shortened(shot.cameras, finding.amount)))


def test_passing_beside_and_then_behind_something_is_not_going_through_it():
    def round_the_board(time):
        return room.pose((np.interp(time, (0, 0.3, 0.7, 1), (0, 1, 1, 0)), np.interp(time, (0.3, 0.7), (0, 5)), 1.5))

    assert "through" not in found(filmed(round_the_board))


def test_another_first_view_is_to_be_rebased():
    assert found(filmed(lambda time: room.pose((0.2, 0, 1.5))))["off-photo"].fix == "rebase"


def test_half_an_orbit_is_an_orbit_about_the_same_point():
    np.testing.assert_allclose(shortened(filmed(orbit(300)).cameras, 0.1).w2c, filmed(orbit(30)).cameras.w2c, atol=2e-3)


@pytest.mark.parametrize(
    ("kind", "walker", "first", "fix", "amount"),
    [
        ("leaves", lambda time: (1 + 4 * time, 5, 0), 19, "follow", 0),
        ("leaves", lambda time: (0, -3, 0), 0, "", 0),
        ("floats", lambda time: (1.5, 5, 0.4), 0, "shift", -0.4),
        ("floats", lambda time: (1.5, 5, 0.6 * time), 10, "lock", 0),
        ("sinks", lambda time: (1.5, 5, -0.3), 0, "shift", 0.3),
        ("wall", lambda time: (2, 6 + 4 * time, 0), 21, "", 0),
    ],
)
def test_a_fault_of_a_character_is_found_in_time(kind, walker, first, fix, amount):
    (finding,) = found(filmed(walker=walker)).values()
    assert (finding.kind, finding.fix, finding.actor) == (kind, fix, 0)
    assert abs(finding.first - first) <= 1
    assert finding.amount == pytest.approx(amount, abs=0.02)


def test_a_stand_in_can_be_stood_on_walked_through_and_fill_holes():
    platform = squares(FRAMES, [(1, 4, 0.4), (2, 4, 0.4), (2, 6, 0.4), (1, 6, 0.4)])
    assert not found(filmed(walker=lambda time: (1.5, 5, 0.4), stand_ins=platform))
    wall = squares(FRAMES, [(-3, -9, 0), (-3, 9, 0), (-3, 9, 9), (-3, -9, 9)])
    assert abs(found(filmed(walker=lambda time: (-2 - 2 * time, 7, 0), stand_ins=wall))["wall"].first - 20) <= 1
    assert "holes" not in found(filmed(lambda time: room.pose(pan=50 * time), stand_ins=wall))

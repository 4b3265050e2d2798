import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shotwright_stage.cameras import Cameras, first_model_camera
from shotwright_stage.errors import InputError
from shotwright_stage.moves.borrowed import read_move
from shotwright_stage.moves.keys import fit_keys
from shotwright_stage.moves.move import KINDS, Move
from shotwright_stage.moves.path import cameras_for
from shotwright_stage.rotations import to_axis_angle, to_quaternions
from tests import room

NAMES = [f"{kind}-{way}" for kind in KINDS for way in KINDS[kind].directions] + [
    "handheld",
    "static",
    "swing2",
    "orbit",
]


def filmed(*texts, frames=81, pivot=4):
    return cameras_for([Move.parse(text) for text in texts], Cameras.still(room.K, frames), pivot, room.pose()[2, :3])


def in_room(cameras):
    return room.pose() @ np.linalg.inv(cameras.w2c)


def on_screen(cameras, point):
    seen = (cameras.K @ cameras.w2c[:, :3]) @ (*point, 1)
    return seen[:, :2] / seen[:, 2:]


def degrees_of(matrices):
    return np.degrees(np.linalg.norm(to_axis_angle(to_quaternions(matrices[..., :3, :3])), axis=-1))


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ("static", room.pose()),
        ("truck-left:0.5", room.pose((-0.5, 0, 1.5))),
        ("pedestal-up:1", room.pose((0, 0, 2.5))),
        ("pan-right:20", room.pose(pan=-20)),
        ("tilt-up:15", room.pose(tilt=5)),
        ("roll-right:10", room.pose(roll=10)),
        ("orbit-right:90", room.pose((4 * np.cos(np.radians(10)),) * 2 + (1.5,), pan=90)),
        ("tilt-up:10 dolly-out:1", room.pose((0, -1, 1.5), tilt=0)),
        ("tilt-up:10 orbit-left:90,radius=2", room.pose((-2, 2, 1.5), tilt=0, pan=-90)),
        ("tilt-up:10 orbit-up:90,radius=1", room.pose((0, 1, 2.5), tilt=-90)),
        ("tilt-down:30 pan-left:40", room.pose(tilt=-40, pan=40)),
        ("truck-right:1,ease=linear static,frames=20-60", room.pose((0.5, 0, 1.5))),
    ],
)
def test_moves_end_where_their_names_say(texts, expected):
    np.testing.assert_allclose(in_room(filmed(*texts.split()))[-1], expected, atol=1e-9)


@settings(max_examples=40)
@given(st.lists(st.sampled_from(NAMES), min_size=1, max_size=4), st.sampled_from([1, 5, 81]))
def test_any_mix_opens_on_the_photo_and_stays_rigid(names, frames):
    cameras = filmed(*names, frames=frames)
    Cameras.checked(cameras.K, cameras.w2c)
    np.testing.assert_allclose(cameras.w2c[0], np.eye(4), atol=1e-9)
    np.testing.assert_allclose(cameras.K[0], room.K, atol=1e-9)


@pytest.mark.parametrize(("easing", "share"), [("linear", 0.25), ("in", 0.0625), ("out", 0.4375), ("in-out", 0.15625)])
def test_a_move_keeps_to_its_frames_and_easing(easing, share):
    x = in_room(filmed(f"Truck-Right : 2, frames=20-60, ease={easing}"))[:, 0, 3]
    np.testing.assert_allclose(x[[0, 20, 30, 60, 80]], (0, 0, 2 * share, 2, 2), atol=1e-9)


@pytest.mark.parametrize(
    "mix", ["dolly-zoom:2", "dolly-zoom-out:3", "dolly-in:1 dolly-zoom:1.5,frames=30-80 orbit-left:40"]
)
def test_a_dolly_zoom_keeps_the_subjects_size(mix):
    cameras, without = filmed(*mix.split()), filmed(*(text for text in mix.split() if "zoom" not in text))
    size, plain = (each.K[:, 0, 0] / (each.w2c @ (0, 0, 4, 1))[:, 2] for each in (cameras, without))
    np.testing.assert_allclose(size, plain, rtol=1e-9)
    assert abs(cameras.K[-1, 0, 0] / room.K[0, 0] - 1) > 0.4


def test_an_orbit_after_a_dolly_and_a_circle_keep_the_subject_centred():
    for mix in (["dolly-in:1.5,frames=0-30", "orbit-left:60,frames=30-80"], ["circle-clockwise:0.5"]):
        np.testing.assert_allclose(on_screen(filmed(*mix), (0, 0, 4)), np.tile(room.K[:2, 2], (81, 1)), atol=1e-6)
    places = np.linalg.inv(filmed("circle-clockwise:0.5,ease=linear").w2c)[::20, :2, 3]
    np.testing.assert_allclose(places, [(0, 0), (0.5, 0.5), (0, 1), (-0.5, 0.5), (0, 0)], atol=1e-9)


def test_handheld_shakes_gently_by_its_amount():
    angles = degrees_of(filmed("handheld:2").w2c)
    assert 1 < angles.max() < 3
    assert np.abs(np.diff(angles)).max() < 0.6
    assert angles[-1] < 1e-9


@pytest.mark.parametrize("name", ["free1", "free2", "free3", "free4", "free5", "orbit", "swing1", "swing2"])
def test_presets_match_the_vectors_less_their_bugs(data, name):
    expected = np.load(data / "presets.npz")[name].astype(float)
    # The authors' offsets stop at 80/81 of their target, and their swings lag by a frame.
    short = {"free2": f",x_offset={-0.05 * 80 / 81}", "free3": f",x_offset={-0.25 * 80 / 81}"}.get(name, "")
    ours = filmed(name + short, pivot=3.1).w2c @ first_model_camera(3.1)
    if "swing" not in name:
        np.testing.assert_allclose(ours, expected, atol=1e-4)
        return
    # Their swings also start and end with a jump, of up to 0.6 degrees and 1% of the distance.
    differences = ours[:-1] @ np.linalg.inv(expected[1:])
    assert degrees_of(differences).max() < 1
    assert np.linalg.norm(differences[:, :3, 3], axis=1).max() < 0.02 * 3.1


def test_uni3cs_seven_parameters_reach_their_targets():
    cameras = filmed("uni3c,d_r=2,x_offset=0.1,y_offset=-0.2,z_offset=0.3,focal_length=1.5")
    first, last = np.linalg.inv(cameras.w2c @ first_model_camera(4))[[0, -1], :3, 3]
    np.testing.assert_allclose(last, 2 * (first + 4 * np.array([0.1, -0.2, 0.3])))
    assert cameras.K[-1, 0, 0] == pytest.approx(1.5 * room.K[0, 0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("fly", "no move called"),
        ("pan-left:nan", "must be a number"),
        ("truck-left:0,5", "Decimals need a point"),
        ("zoom-in:0", "above 0"),
        ("dolly-zoom:5", "passes the subject"),
        ("pan-left,frames=50-20", "start before"),
        ("pan-left,frames=50-200", "within the shot"),
        ("pan-left,ease=bounce", "Choose an easing"),
        ("pan-left,radius=2", "Only an orbit"),
        ("pan-left,d_r=2", "Only uni3c"),
        ("uni3c,d_r=-1", "above 0"),
    ],
)
def test_a_bad_move_is_explained(text, cause):
    with pytest.raises(InputError, match=cause):
        filmed(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_cam_info_move_is_scaled_to_our_subject(data, tmp_path, encoding):
    info = {"intrinsic": (2 * room.K - np.diag([0, 0, 1])).tolist(), "width": 960, "height": 640}
    (tmp_path / "a.json").write_text(
        json.dumps(info | {"extrinsic": np.load(data / "presets.npz")["free1"].tolist()}), encoding
    )
    cameras = read_move(tmp_path / "a.json").cameras(85, room.K, pivot=8, scale=1)
    np.testing.assert_allclose(cameras.w2c[:81], filmed("free1", pivot=8).w2c, atol=1e-4)
    np.testing.assert_allclose(cameras.w2c[84], cameras.w2c[80])
    np.testing.assert_allclose(cameras.K[40], room.K)


def test_cameras_from_any_world_keep_their_move_and_zoom(tmp_path):
    ours = filmed("truck-left", "pan-right", "zoom-in")
    np.savez(
        tmp_path / "a.npz", K=ours.K * [[3], [3], [1]], w2c=ours.w2c @ np.linalg.inv(room.pose((5, 6, 7), 40, 20, 90))
    )
    cameras = read_move(tmp_path / "a.npz").cameras(81, room.K, pivot=9, scale=1)
    np.testing.assert_allclose(cameras.w2c, ours.w2c, atol=1e-6)
    np.testing.assert_allclose(cameras.K, ours.K)


def test_gvhmrs_camera_is_resampled_by_time(shared):
    path = shared / "samples/motions/gvhmr_moving_camera.npz"
    turns, cameras = np.load(path)["R_cam2world"], read_move(path).cameras(81, room.K, pivot=4, scale=1)
    np.testing.assert_allclose(cameras.w2c[80, :3, :3], turns[150].T @ turns[0], atol=1e-4)
    with pytest.raises(InputError, match="lacks K and w2c"):
        read_move(shared / "samples/motions/beat2_scott.npz")


@given(st.integers(0, 10**6), st.integers(1, 60))
def test_keys_reproduce_any_curve_within_tolerance(seed, count):
    frames, values = np.arange(count) + 5.0, np.random.default_rng(seed).normal(size=(count, 2)).cumsum(0).cumsum(0)
    points, left, right = fit_keys(frames, values, np.array([0.5, 2]))
    np.testing.assert_array_equal(points[[0, -1], :, 1], values[[0, -1]])
    for at in range(len(points) - 1):
        within = (frames >= points[at, 0, 0]) & (frames <= points[at + 1, 0, 0])
        t = np.linspace(0, 1, within.sum())[:, None]
        a, b, c, d = points[at, :, 1], right[at, :, 1], left[at + 1, :, 1], points[at + 1, :, 1]
        curve = (1 - t) ** 3 * a + 3 * t * (1 - t) ** 2 * b + 3 * t**2 * (1 - t) * c + t**3 * d
        assert (np.abs(curve - values[within]) <= (0.5, 2)).all()

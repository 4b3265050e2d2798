import hashlib
import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from smplx.joint_names import JOINT_NAMES as SMPLX_NAMES

from shotwright_stage.cameras import Cameras
from shotwright_stage.cloud import Cloud
from shotwright_stage.conditions_file import read_conditions, write_conditions
from shotwright_stage.conform import Size
from shotwright_stage.errors import InputError
from shotwright_stage.motions.clip import Reading, make_clip
from shotwright_stage.motions.recording import Poses, Recording
from shotwright_stage.people import colours
from shotwright_stage.people.body_file import Shape, load_body
from shotwright_stage.people.cast import Actor, Cast
from shotwright_stage.people.follow import follow_offsets
from shotwright_stage.people.hamer import hand_fitter
from shotwright_stage.people.mesh_rasteriser import Surface, draw_figures
from shotwright_stage.people.skeleton import FROM_SMPL, JOINT, JOINT_NAMES
from shotwright_stage.photo_set import PhotoSet
from shotwright_stage.previs import Previs
from shotwright_stage.previs.erase import erase
from shotwright_stage.rasteriser import rasterise
from shotwright_stage.rotations import about, to_matrices, transform
from shotwright_stage.scenery import Scenery
from shotwright_stage.shot import Shot
from tests import performer, room

BODY = load_body(Shape(), None)
PAINT = colours.paint_body(BODY, None)
SIZE = Size(room.WIDTH, room.HEIGHT)


def test_the_open_body_is_a_t_posed_human_on_smplxs_joints():
    assert list(JOINT_NAMES) == SMPLX_NAMES[:55]
    assert [round(load_body(Shape(gender), None).height, 1) for gender in ("female", "neutral", "male")] == [
        1.7,
        1.7,
        1.8,
    ]
    np.testing.assert_allclose(BODY.weights.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(BODY.joints[JOINT["left_wrist"]], (0.67, 0, 1.34), atol=0.03)
    np.testing.assert_allclose(BODY.joints[40:], BODY.joints[25:40] * (-1, 1, 1), atol=1e-3)
    assert BODY.joints[JOINT["left_foot"], 1] < BODY.joints[JOINT["left_ankle"], 1] - 0.1


@pytest.mark.parametrize(
    ("gender", "kind", "hands"), [("neutral", "npz", "flat"), ("female", "pkl", "relaxed"), ("male", "npz", "relaxed")]
)
def test_posed_vertices_agree_with_the_smplx_package(smplx_folder, gender, kind, hands):
    random = np.random.default_rng(0)
    poses, translations, betas = (
        random.normal(0, 0.4, (3, 55, 3)),
        random.normal(0, 0.1, (3, 3)),
        random.normal(0, 1, 16),
    )
    theirs = performer.smplx_vertices(
        smplx_folder, gender, kind, poses, translations, betas, flat_hands=hands == "flat"
    )
    body = load_body(Shape(gender, tuple(betas)), smplx_folder.parent)
    motion = make_clip(Recording("test", Poses(poses, translations)), body, Reading(up="Y", hands=hands)).motion
    ours = np.array([body.posed(*pose) for pose in zip(to_matrices(motion.rotations), motion.root, strict=True)])
    differences = ours - theirs @ FROM_SMPL.T
    assert np.abs(differences - differences[0, 0]).max() < 1e-5  # The clip is shifted to start over the origin.


def test_model_files_that_cannot_serve_are_named(tmp_path):
    with pytest.raises(InputError, match="has no SMPLX_NEUTRAL"):
        load_body(Shape(), tmp_path)
    model = dict(np.load(performer.OPEN_BODY))
    np.savez(tmp_path / "SMPLX_NEUTRAL.npz", **model)
    assert "for lack of the male model" in load_body(Shape("male", (3.0,)), tmp_path).name
    np.savez(tmp_path / "SMPLX_NEUTRAL.npz", **model | {"kintree_table": model["kintree_table"][:, :24]})
    with pytest.raises(InputError, match="another model's"):
        load_body(Shape(), tmp_path)


def test_body_and_hands_match_the_vectors(data):
    given, hands = np.load(data / "mesh.npz"), np.zeros(604, np.uint8)
    hands[given["left_hand_vertex_ids"]], hands[given["right_hand_vertex_ids"]] = 1, 2
    surface, cameras = (
        Surface.of(given["faces"], given["vertex_colors"] / 255, hands),
        Cameras.checked(given["K"], given["w2c"]),
    )
    assert (given["hands"] != given["hands_unoccluded"]).any()
    for at in range(3):
        drawn = draw_figures(surface, given["vertices"][at], cameras.K[at], cameras.w2c[at], Size(720, 480))
        for name in ("body", "hands"):
            wrong = np.abs(getattr(drawn, name).astype(int) - given[name][at]).max(axis=2) > 1
            assert wrong.sum() <= 0.005 * given[name][at].any(axis=2).sum()


def test_the_point_render_with_people_matches_the_vectors(shared):
    folder = shared / "conformance/render"
    given, photo = np.load(folder / "points_unified.npz"), np.asarray(Image.open(folder / "scene_rgb.png"))
    cameras = Cameras.checked(given["K"], given["w2c"])
    # The authors lift each pixel from its corner on this path. That is a slip, which only this test repeats.
    from_corners = cameras.K[0] + [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]
    cloud = Cloud.of(PhotoSet(photo, np.load(folder / "scene_depth.npz")["depth"], from_corners), with_people=True)
    for at in (1, 2):
        render, holes = rasterise(cloud, cameras.K[at], cameras.relative_to(cameras.w2c[0]).w2c[at], Size(720, 480))
        assert (np.abs(render.astype(int) - given["render"][at - 1]).max(axis=2) > 1).mean() <= 1e-3
        assert ((holes > 0) != given["hole_mask"][at]).mean() <= 1e-4


@pytest.mark.parametrize(
    ("joint", "index"),
    [("left_ankle", 13), ("right_knee", 72), ("spine1", 133), ("left_elbow", 129), ("right_wrist", 228), ("head", 195)],
)
def test_approximate_colours_have_each_regions_mean(joint, index):
    jet = np.clip(1.5 - np.abs(4 * np.arange(256)[:, None] / 255 - (3, 2, 1)), 0, 1)
    region = PAINT.colours[BODY.weights.argmax(axis=1) == JOINT[joint]]
    assert np.abs(region[:, None] - jet).sum(axis=2).argmin(axis=1).mean() == pytest.approx(index, abs=8)


def test_realisdances_files_are_used_on_smplx_only_and_only_if_intact(smplx_folder, tmp_path, monkeypatch):
    published = np.random.default_rng(0).integers(0, 256, (10475, 3), np.uint8)
    torch.save(published, tmp_path / colours.COLOURS_FILE)
    (tmp_path / colours.HANDS_FILE).write_bytes(
        pickle.dumps({"left_hand": np.arange(778), "right_hand": np.arange(778) + 900})
    )
    body = load_body(Shape(), smplx_folder)
    with pytest.raises(InputError, match="checksum"):
        colours.paint_body(body, tmp_path)
    for name in colours.SHA256:
        monkeypatch.setitem(colours.SHA256, name, hashlib.sha256((tmp_path / name).read_bytes()).hexdigest())
    paint = colours.paint_body(body, tmp_path)
    np.testing.assert_allclose(paint.colours * 255, published, atol=1e-4)
    assert (paint.description, np.bincount(paint.hands)[1:].tolist(), paint.hands[900]) == (
        "RealisDance's colours",
        [778, 778],
        2,
    )
    assert colours.paint_body(BODY, tmp_path).description == "approximate colours"


def test_hamers_hands_are_put_on_the_wrists_frame_by_frame(tmp_path):
    reach = BODY.vertices[:, 0]
    mano = np.array(
        [np.flatnonzero(PAINT.hands == side)[np.argsort(np.abs(reach[PAINT.hands == side]))[:778]] for side in (1, 2)]
    )
    rest = np.tile(np.eye(3), (55, 1, 1))
    curled = rest.copy()
    curled[25:37:3] = about(1, 1.0)
    flat, fist = (BODY.posed(pose, BODY.joints[0]) for pose in (rest, curled))
    arm = BODY.faces[(PAINT.hands[BODY.faces] == 0).any(axis=1)]
    seen = [fist[mano[0]] @ about(2, angle) * 0.8 + 3 for angle in (1, 2)]
    frames = [None, {"all_verts": seen[:1], "all_right": [np.array(0.0)]}, {"all_verts": seen, "all_right": [0, 0]}]
    (tmp_path / "hamer_info.pkl").write_bytes(pickle.dumps(frames))
    fit = hand_fitter(tmp_path / "hamer_info.pkl", np.array([0, 1.2, 2]), arm, mano)
    assert np.abs(fist - flat)[mano[0]].max() > 0.02
    np.testing.assert_allclose(fit(1, flat)[mano[0]], fist[mano[0]], atol=3e-3)
    np.testing.assert_array_equal(fit(1, flat)[mano[1]], flat[mano[1]])
    for unusable in (0, 2):
        np.testing.assert_array_equal(fit(unusable, flat), flat)

    c2w = room.pose((0.7, -1, 1.3), tilt=0)
    plain, gloved = (
        Cast([Actor(BODY.faces, *PAINT[:2], lambda at: flat, hands)]).draw(
            1, np.eye(4), room.K, np.linalg.inv(c2w), SIZE
        )
        for hands in (None, fit)
    )
    np.testing.assert_array_equal(plain.body, gloved.body)
    assert (plain.hands != gloved.hands).any()
    with pytest.raises(InputError, match="only SMPL-X"):
        hand_fitter(tmp_path / "hamer_info.pkl", np.zeros(1), arm, None)


def shot_with_figure_at(y, **scenery):
    vertices = transform(np.linalg.inv(room.pose()), BODY.vertices + np.float32((0.7, y, 0)))
    photo_set, cameras = (
        PhotoSet(*room.trace(room.pose()), room.K),
        Cameras.checked(room.K, np.tile(np.eye(4), (2, 1, 1))),
    )
    cast = Cast([Actor(BODY.faces, *PAINT[:2], lambda at: vertices)])
    return Shot(Scenery(photo_set, with_people=True, **scenery), cameras, SIZE, 4, cast).conditions()


@pytest.mark.parametrize("y", [3.5, 5])
def test_the_set_hides_a_figure_in_previs_but_not_in_the_body_video(y):
    conditions = shot_with_figure_at(y)
    photo, depth = conditions.image, next(conditions.figures()).body_depth
    picture = Previs(conditions.source.photo_set).draw(room.K, np.eye(4), SIZE, depth).astype(int)
    is_clay = (np.abs(picture[..., 0] - 1.1 * picture[..., 1]) < 12) & (picture[..., 1] > picture[..., 2])
    assert ((depth > 0) & room.is_red(photo)).sum() > 500
    assert room.overlap(is_clay, (depth > 0) & ~(room.is_red(photo) & (y > room.BOARD_Y))) > 0.85


def test_a_played_person_stays_in_the_cloud_unless_masked_out_and_previs_can_erase_them():
    photo, depth = room.trace(room.pose())
    mask = room.is_red(photo) * np.uint8(255)
    kept, masked = (
        list(shot_with_figure_at(3, person_mask=mask, masks_out_people=out).frames())[1] for out in (False, True)
    )
    assert room.overlap(room.is_red(kept.render), mask > 0) > 0.9
    assert masked.hole_mask[mask > 0].all()
    assert not masked.render[mask > 0].any()
    erased = erase(PhotoSet(photo, depth, room.K), mask)
    assert not room.is_red(erased.photo).any()
    assert np.median(erased.depth[mask > 0]) > 6


def test_people_survive_a_conditions_file(tmp_path):
    conditions = shot_with_figure_at(3, person_mask=np.eye(room.HEIGHT, room.WIDTH, dtype=np.uint8))
    write_conditions(conditions, tmp_path / "c.npz")
    loaded = read_conditions(tmp_path / "c.npz")
    np.testing.assert_equal(list(loaded.videos()), list(conditions.videos()))
    np.testing.assert_equal(loaded.arrays(), conditions.arrays())
    assert np.load(tmp_path / "c.npz")["hands"].shape == (2, room.HEIGHT, room.WIDTH, 3)


def test_following_keeps_up_without_the_sway():
    time = np.arange(81)[:, None] / 16
    path = (3, 4, 1) + time * (1, 0, 0)
    offsets = follow_offsets(path + np.sin(4 * np.pi * time) * (0, 0.05, 0.03), 16)
    np.testing.assert_allclose(offsets, path - path[0], atol=2e-3)
    assert not offsets[0].any()

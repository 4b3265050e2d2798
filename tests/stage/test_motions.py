import pickle

import joblib
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from shotwright_stage.errors import InputError
from shotwright_stage.motions.clip import Reading, make_clip
from shotwright_stage.motions.motion_file import read_recording, write_motion
from shotwright_stage.motions.recording import Recording, Rig
from shotwright_stage.people.body_file import Shape, load_body
from shotwright_stage.people.skeleton import JOINT, JOINT_NAMES, PARENTS, pose_joints
from shotwright_stage.rotations import to_matrices, unit
from tests import performer

BODY = load_body(Shape(), None)
POSES, TRANS = performer.walk()
T, PELVIS = len(POSES), np.array([0, -0.35, 0.01])
TO_Z_UP = Rotation.from_euler("x", 90, degrees=True)


def clip_of(path, number=1, **chosen):
    return make_clip(read_recording(path, number), BODY, Reading(**chosen))


def joints_of(path, **chosen):
    return clip_of(path, **chosen).motion.joints(BODY)


def flat(*parts):
    return np.concatenate([np.reshape(part, (T, -1)) for part in parts], axis=1)


def turned(rotation):
    """The walk in another world, as SMPL has it: the root turns about the pelvis."""
    poses = POSES.copy()
    poses[:, 0] = (rotation * Rotation.from_rotvec(POSES[:, 0])).as_rotvec()
    return poses, rotation.apply(TRANS + PELVIS) - PELVIS


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    return joints_of(performer.save_walk(tmp_path_factory.mktemp("walk") / "walk.npz"))


def test_the_walk_is_upright_on_the_ground_and_goes_forwards(truth):
    assert np.abs(truth[:, JOINT["head"], 2] - BODY.joints[JOINT["head"], 2]).max() < 0.05
    np.testing.assert_allclose(truth[-1, 0] - truth[0, 0], (0, -(T - 1) / 30 * performer.SPEED, 0), atol=1e-6)
    assert (truth[:, JOINT["left_wrist"], 0] > 0).all()
    assert truth[..., 2].min() == pytest.approx(0.03, abs=0.03)


def npz(**arrays):
    def save(path):
        with path.open("wb") as file:
            np.savez(file, **arrays)

    return save


def npy(array):
    return lambda path: np.save(path, array)


Z_POSES, Z_TRANS = turned(TO_Z_UP)
SMPL = flat(POSES[:, :22], np.ones((T, 6)))
GVHMR = {"global_orient": POSES[:, 0], "body_pose": flat(POSES[:, 1:22]), "transl": TRANS, "betas": np.ones((T, 10))}
SPLIT = {"root_orient": Z_POSES[:, 0], "pose_body": flat(POSES[:, 1:22]), "pose_hand": flat(POSES[:, 25:])}
SIX_D = Rotation.from_rotvec(SMPL.reshape(-1, 3)).as_matrix()[:, :2].reshape(T, 24, 6).transpose(1, 2, 0)
HANDS = {"leftHandPose": POSES[:, 25:40], "rightHandPose": POSES[:, 40:]}
DIALECTS = {
    "amass-h.npz": (
        npz(
            poses=flat(Z_POSES[:, :22], POSES[:, 25:]),
            trans=Z_TRANS,
            mocap_framerate=120.0,
            gender=b"female",
            dmpls=np.zeros((T, 8)),
        ),
        120,
        True,
    ),
    "amass-x.npz": (
        npz(
            poses=flat(Z_POSES), trans=Z_TRANS, mocap_frame_rate=60, surface_model_type="smplx", markers=np.array([len])
        ),
        60,
        True,
    ),
    "split.npz": (npz(**SPLIT, trans=Z_TRANS, mocap_frame_rate=24), 24, True),
    "centimetres.npz": (npz(poses=POSES, trans=100 * TRANS, fps=30), 30, True),
    "millimetres.npz": (npz(poses=Z_POSES, trans=1000 * Z_TRANS, fps=30), 30, True),
    "camera-axes.npz": (npz(**dict(zip(("poses", "trans"), turned(TO_Z_UP * TO_Z_UP), strict=True))), 30, True),
    "a.smpl": (
        npz(smplVersion=2, gender=1, frameRate=25.0, bodyPose=POSES[:, :22], bodyTranslation=TRANS, **HANDS),
        25,
        True,
    ),
    "motion-x.npy": (npy(flat(POSES[:, :22], POSES[:, 25:], np.zeros((T, 153)), TRANS, np.zeros((T, 10)))), 30, True),
    "gvhmr.npz": (npz(**GVHMR), 30, False),
    "hmr4d_results.pt": (
        lambda path: torch.save(
            {
                "smpl_params_global": {key: torch.tensor(value).float() for key, value in GVHMR.items()},
                "net_outputs": {},
            },
            path,
        ),
        30,
        False,
    ),
    "aist.pkl": (
        lambda path: path.write_bytes(
            pickle.dumps({"smpl_poses": SMPL, "smpl_trans": 93 * TRANS, "smpl_scaling": np.array([93.0])})
        ),
        60,
        False,
    ),
    "wham_output.pkl": (
        lambda path: joblib.dump(
            {0: {"pose": SMPL[:3]}, 1: {"pose": 0 * SMPL, "pose_world": SMPL, "trans_world": TRANS}}, path
        ),
        30,
        False,
    ),
    "mdm_smpl_params.npy": (npy({"thetas": SIX_D, "root_translation": TRANS.T}), 20, False),
}


@pytest.mark.parametrize("name", DIALECTS)
def test_each_dialect_gives_the_same_walk(tmp_path, truth, name):
    save, fps, has_hands = DIALECTS[name]
    save(tmp_path / name)
    assert clip_of(tmp_path / name).reading.fps == fps
    compared = slice(None if has_hands else 25)
    joints = joints_of(tmp_path / name, fps=30, lock_to_ground=False)
    np.testing.assert_allclose(joints[:, compared], truth[:, compared], atol=1e-4)


@pytest.mark.parametrize(
    "poses", [flat(Z_POSES), POSES, Rotation.from_rotvec(POSES.reshape(-1, 3)).as_matrix().reshape(T, 55, 3, 3)]
)
def test_bare_poses_stand_on_the_spot(tmp_path, truth, poses):
    np.save(tmp_path / "a.npy", poses)
    joints = joints_of(tmp_path / "a.npy")
    np.testing.assert_allclose(joints - joints[:, :1], truth - truth[:, :1], atol=1e-4)
    assert np.abs(joints[..., 2].min(axis=1) - 0.03).max() < 0.03


def test_relaxed_hands_are_offsets_from_the_bodys(tmp_path, truth):
    offsets = POSES.copy()
    offsets[:, 25:] -= BODY.relaxed_hands
    np.savez(tmp_path / "beat.npz", poses=flat(offsets), trans=TRANS, expressions=np.zeros((T, 100)), model="smplx2020")
    np.savez(tmp_path / "unnamed.npz", poses=flat(offsets), trans=TRANS)
    for name in ("beat.npz", "unnamed.npz"):
        np.testing.assert_allclose(joints_of(tmp_path / name), truth, atol=1e-4)
    assert np.abs(joints_of(tmp_path / "beat.npz", hands="flat") - truth).max() > 0.03


def test_someone_lying_down_throughout_is_not_stood_up(tmp_path):
    np.savez(tmp_path / "a.npz", poses=np.zeros((T, 156)), trans=np.tile((0.5, 0.2, 0.11), (T, 1)), mocap_framerate=120)
    assert clip_of(tmp_path / "a.npz").reading.up == "Z"


def test_locking_removes_drift_and_keeps_a_jump(tmp_path):
    poses, translations = performer.walk(300)
    jump = 0.4 * np.maximum(1 - ((np.arange(300) - 150) / 9) ** 2, 0)
    translations[:, 1] += np.linspace(0, 0.8, 300) + jump
    np.savez(tmp_path / "a.npz", global_orient=poses[:, 0], body_pose=poses[:, 1:22], transl=translations)
    locked, free = (joints_of(tmp_path / "a.npz", lock_to_ground=lock)[:, 0, 2] for lock in (None, False))
    assert np.ptp(locked[jump == 0]) < 0.05
    assert locked[150] - locked[0] == pytest.approx(0.4, abs=0.05)
    assert free[-1] - free[0] == pytest.approx(0.8)


def test_gvhmrs_camera_keeps_its_view_of_the_body(tmp_path):
    turns, places = (
        Rotation.from_euler("xy", np.linspace((170, 0), (190, 50), T), degrees=True),
        np.linspace((0, 1, 5), (3, 2, 6), T),
    )
    seen = turns.inv().apply(TRANS + PELVIS - places)
    in_camera = {
        "global_orient": (turns.inv() * Rotation.from_rotvec(POSES[:, 0])).as_rotvec(),
        "transl": seen - PELVIS,
    }
    parts = {"smpl_params_global": GVHMR, "smpl_params_incam": in_camera}
    results = {name: {key: torch.tensor(value) for key, value in part.items()} for name, part in parts.items()}
    torch.save(results | {"K_fullimg": torch.eye(3).repeat(T, 1, 1)}, tmp_path / "a.pt")
    clip = clip_of(tmp_path / "a.pt")
    pelvis = np.linalg.solve(clip.camera.c2w, np.column_stack([clip.motion.root, np.ones(T)])[..., None])[:, :3, 0]
    np.testing.assert_allclose(pelvis, seen, atol=1e-5)


def as_features(places):
    """HumanML3D's encoding: everything as seen from a root that is turned to face +Z."""
    halves = np.linspace(0, 0.5, len(places))
    to_root = Rotation.from_euler("y", 2 * halves[:, None])
    local = np.einsum("tij,tkj->tki", to_root.as_matrix(), places - places[:, :1] * (1, 0, 1))
    steps = np.pad(to_root[1:].apply(np.diff(places[:, 0], axis=0))[:, [0, 2]], ((0, 1), (0, 0)))
    return flat(np.append(np.diff(halves), 0), steps, places[:, 0, 1], local[:, 1:], np.zeros((T, 196)))


@pytest.mark.parametrize("form", ["joints", "features", "mdm", "z-up", "millimetres"])
def test_joint_positions_are_fitted(tmp_path, truth, form):
    places = TO_Z_UP.inv().apply(truth[:, :22].reshape(-1, 3)).reshape(T, 22, 3) * 0.9
    padded = np.pad(np.stack([places[::-1], places]).transpose(0, 2, 3, 1), ((0, 0), (0, 0), (0, 0), (0, 9)))
    content = {"joints": places, "features": as_features(places), "z-up": truth[:, :22], "millimetres": 1000 * places}
    np.save(tmp_path / "a.npy", content.get(form, {"motion": padded, "lengths": np.array([5, T]), "text": ["a", "b"]}))
    clip = clip_of(tmp_path / "a.npy", 2 if form == "mdm" else 1)
    assert clip.reading.fps == (30 if form == "z-up" else 20)
    assert np.linalg.norm(clip.motion.joints(BODY) - truth, axis=2)[:, :22].max() < 0.015


def test_another_skeletons_rotations_give_the_twist_that_positions_cannot(tmp_path, truth):
    motion = clip_of(performer.save_walk(tmp_path / "a.npz")).motion
    turns, places = pose_joints(BODY.joints, to_matrices(motion.rotations), motion.root)
    odd_rest = Rotation.random(55, random_state=0).as_matrix()
    for rest, tolerance in ((np.eye(3), 0.003), (odd_rest, 0.02)):
        rig = Rig(JOINT_NAMES, PARENTS, 7 * places, turns @ rest)
        joints = make_clip(Recording("test", rig), BODY, Reading()).motion.joints(BODY)
        assert np.linalg.norm(joints - truth, axis=2).max() < tolerance


NAMINGS = {
    "mixamo": lambda name: f"mixamorig:{name}",
    "suffixes": lambda name: (
        name.replace("Left", "").replace("Right", "").lower().replace("twist", "_twist")
        + {"L": "_l", "R": ".R"}.get(name[0], "")
    ),
    "biped": lambda name: "Bip01 " + name.replace("Left", "L ").replace("Right", "R "),
    "unnamed": lambda name: f"骨{sum(name.encode())}" + " twist" * ("Twist" in name),
}


@pytest.mark.parametrize("naming", NAMINGS)
def test_a_bvh_is_retargeted_whatever_its_names_and_line_ends(tmp_path, naming):
    (tmp_path / "a.BVH").write_text(performer.bvh(NAMINGS[naming]), "utf-8-sig", newline="\r\n")
    clip = clip_of(tmp_path / "a.BVH")
    joints = clip.motion.joints(BODY)
    assert (clip.reading.fps, clip.reading.up) == (30, "Y")
    assert joints[-1, 0, 1] == pytest.approx(-1.3 * 0.838 / 0.88, abs=0.02)  # Travel is scaled as the legs are.
    left, right = (
        unit(joints[0, JOINT[f"{side}_wrist"]] - joints[0, JOINT[f"{side}_shoulder"]]) for side in ("left", "right")
    )
    np.testing.assert_allclose(
        [left, right], [(1, 0, 0), (-np.cos(np.radians(70)), 0, -np.sin(np.radians(70)))], atol=0.01
    )
    eyes = unit(joints[30, 23] - joints[30, 24])
    assert np.degrees(np.arctan2(eyes[1], eyes[0])) == pytest.approx(40, abs=1)


def test_resampling_goes_by_time_and_the_short_way_round(tmp_path):
    poses = np.zeros((5, 55, 3))
    poses[:, 0, 1] = 3.0, 3.1, 3.2 - 2 * np.pi, 3.3 - 2 * np.pi, 3.4 - 2 * np.pi
    np.savez(tmp_path / "a.npz", poses=poses, fps=30)
    joints = clip_of(tmp_path / "a.npz").motion.resampled(48).joints(BODY)
    across = joints[:7, 1] - joints[:7, 2]
    np.testing.assert_allclose(np.unwrap(np.arctan2(across[:, 1], across[:, 0])), 3 + np.arange(7) * 3 / 48, atol=1e-4)


def test_a_chained_clip_carries_on_without_a_jump_and_reads_back(tmp_path, truth):
    np.savez(
        tmp_path / "b.npz", **dict(zip(("poses", "trans"), turned(Rotation.from_euler("y", 2)), strict=True)), fps=24
    )
    chained = clip_of(performer.save_walk(tmp_path / "a.npz")).motion.then(clip_of(tmp_path / "b.npz").motion)
    joints = chained.joints(BODY)
    assert chained.seconds == pytest.approx(59 / 30 + 59 / 24 - 0.4, abs=0.04)
    assert np.abs(np.diff(joints, axis=0)).max() < 1.5 * np.abs(np.diff(truth, axis=0)).max()
    assert joints[-1, 0, 1] < -3.4
    write_motion(chained, BODY, tmp_path / "c.npz")
    np.testing.assert_allclose(joints_of(tmp_path / "c.npz"), joints, atol=1e-4)


def test_smoothing_removes_jitter_and_keeps_the_travel(tmp_path, truth):
    np.savez(tmp_path / "a.npz", poses=POSES + np.random.default_rng(0).normal(0, 0.03, POSES.shape), trans=TRANS)
    raw, smoothed = (joints_of(tmp_path / "a.npz", smoothing=seconds) for seconds in (0, 0.05))
    assert np.abs(np.diff(smoothed, 2, axis=0)).mean() < np.abs(np.diff(raw, 2, axis=0)).mean() / 5
    np.testing.assert_allclose(smoothed[:, 0, :2], truth[:, 0, :2], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "save", "cause"),
    [
        ("a.npz", npz(poses=np.where(np.arange(T)[:, None] == 7, np.nan, flat(POSES))), "Frame 7 .* NaN"),
        ("a.npz", npz(poses=flat(POSES), trans=TRANS[:-1]), "translations have shape"),
        ("a.npz", npz(poses=flat(POSES), fps=-3), "cannot be right"),
        ("a.npz", npz(poses=np.zeros((0, 165))), "has 0 frames"),
        ("a.npz", npz(poses=np.zeros((T, 93))), "31 joints"),
        ("a.npz", npz(**GVHMR, left_hand_pose=np.zeros((T, 12))), "PCA"),
        ("a.npz", npz(v_template=np.zeros(3)), "body model"),
        ("a.npz", npz(posed_joints=np.zeros((T, 34, 3))), "G1 robot"),
        ("a.npz", npz(depth=np.zeros(3)), "holds depth"),
        ("a.smpl", npz(smplVersion=5, bodyPose=POSES), "SKEL"),
        ("a.npy", npy(np.zeros((100_001, 66), np.float32)), "needs 1 to 100000"),
        ("a.npy", npy(np.zeros((T, 17, 3))), "17 joints"),
        ("a.npy", npy(np.random.default_rng(0).normal(size=(T, 263))), "normalised"),
        ("a.pkl", lambda path: joblib.dump({0: {"pose": SMPL}}, path), "camera's frame only"),
        ("a.pkl", lambda path: path.write_bytes(b""), "not an .npz"),
        ("a.fbx", lambda path: path.touch(), "Retarget Armature"),
        ("a.bvh", lambda path: path.write_text(performer.bvh().replace("Frames: 40", "Frames: 50")), "50 rows"),
        ("a.bvh", lambda path: path.write_text(performer.bvh().replace("Zrotation", "Zscale")), "Hips uses zscale"),
        (
            "a.bvh",
            lambda path: path.write_text("ROOT a { CHANNELS 1 Xposition }\nMOTION\nFrames: 1\nFrame Time: 1\n0"),
            "two arms",
        ),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, name, save, cause):
    save(tmp_path / name)
    with pytest.raises(InputError, match=cause):
        clip_of(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "seconds", "metres"),
    [
        ("aistpp_breakdance.pkl", 12, None),
        ("beat2_scott.npz", 63.5, None),
        ("cmu_131_03.bvh", 9.2, None),
        ("gvhmr_moving_camera.npz", 18.3, None),
        ("kimodo_soma_walk.npz", 10, 10.5),
        ("smplx_apose_no_fps.npz", 1.1, None),
        ("smplx_bare_poses.npy", 0.23, None),
    ],
)
def test_each_sample_is_an_upright_moving_figure(shared, name, seconds, metres):
    motion = clip_of(shared / "samples/motions" / name).motion
    joints = motion.joints(BODY)
    assert motion.seconds == pytest.approx(seconds, rel=0.02)
    assert 1.3 < np.median(joints[:, JOINT["head"], 2]) < 1.65
    assert 0 < np.median(joints[..., 2].min(axis=1)) < 0.08
    assert np.ptp(joints - joints[:, :1], axis=0).max() > 0.3
    assert metres is None or np.linalg.norm(joints[-1, 0, :2]) == pytest.approx(metres, rel=0.05)


def test_the_sample_with_no_motion_is_named(shared):
    with pytest.raises(InputError, match=r"Meshcapade \.smpl that holds no pose"):
        clip_of(shared / "samples/motions/meshcapade_no_motion.smpl")

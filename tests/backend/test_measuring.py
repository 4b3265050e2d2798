import dataclasses
import json
import shutil
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
import skimage.data
from PIL import Image
from scipy.spatial.transform import Rotation

from shotwright_backend.cli.session import Session
from shotwright_backend.measuring import measure, measure_file
from shotwright_backend.measuring.takes import score_take
from shotwright_backend.measuring.trajectories import compare
from shotwright_backend.studio import LocalStudio
from shotwright_protocol.scores import Score
from shotwright_protocol.tasks import Settings
from shotwright_stage.action.action import Action
from shotwright_stage.action.tracing import trace
from shotwright_stage.cameras import Cameras, centred_intrinsics, translation
from shotwright_stage.conditions_file import write_conditions
from shotwright_stage.conform import Size
from shotwright_stage.errors import InputError
from shotwright_stage.photo_set import PhotoSet
from shotwright_stage.scenery import Scenery
from shotwright_stage.shot import Shot
from shotwright_stage.video.outputs import write_output
from tests import room

SIZE, COUNT = Size(240, 160), 17


def swerve(share):
    return room.pose((0.6 * share, 0.5 * share, 1.5), pan=10 * share, roll=3 * share)


def still(share):
    return room.pose()


def lens(size):
    return centred_intrinsics(0.875 * size.width, size)


def filmed(path, count=COUNT, size=SIZE, slide=0.0):
    return [room.trace(path(share), lens(size), size, (slide * share, 0))[0] for share in np.linspace(0, 1, count)]


def designed(path, count=COUNT, size=SIZE, slide=0.0):
    photo_set, shares = PhotoSet(*room.trace(room.pose(), lens(size), size), lens(size)), np.linspace(0, 1, count)
    cameras = Cameras.checked(lens(size), np.linalg.inv([*map(path, shares)]) @ room.pose())
    if not slide:
        return Shot(Scenery(photo_set), cameras, size, 4).conditions()
    action = Action(np.array([[translation((slide * share, 0, 0))] for share in shares]), (), np.empty((count, 0, 3)))
    shot = Shot(Scenery(photo_set, object_masks=[room.is_red(photo_set.photo) * np.uint8(255)]), cameras, size, 4)
    shot = dataclasses.replace(shot, action=action)
    return dataclasses.replace(shot.conditions(), tracks=trace(shot))


def worst_turn(score, path):
    solved = np.array(score.cameras.w2c) @ np.linalg.inv(score.cameras.photo_w2c) @ np.linalg.inv(room.pose())
    errors = solved @ [*map(path, np.linspace(0, 1, len(solved)))]
    return np.degrees(Rotation.from_matrix(errors[:, :3, :3]).magnitude().max())


@pytest.mark.parametrize(
    ("true", "design", "verdict"),
    [
        (swerve, swerve, "followed"),
        (still, still, "followed"),
        (lambda share: swerve(0.7 * share), swerve, "drifted"),
        (swerve, lambda share: swerve(-share), "wrong"),
        (swerve, still, "wrong"),
        (still, swerve, "frozen"),
    ],
)
def test_the_true_camera_is_solved_whatever_was_designed(true, design, verdict):
    score = measure(filmed(true), designed(design))
    assert (score.verdict, score.notes) == (verdict, ())
    assert worst_turn(score, true) < 0.5
    assert score.track_error_px < 0.3 if verdict == "followed" else score.track_error_px > 1.5
    assert (score.rre < 0.1 and score.ate < 0.01) == (verdict == "followed")


def test_a_pan_is_followed_out_of_the_set():
    def pan(share):
        return room.pose(tilt=-10 - 60 * share)

    score = measure(filmed(pan, 25, Size(360, 240)), designed(pan, 25, Size(360, 240)))
    assert "out of sight" in str(score)
    assert (score.verdict, score.tracked_share) == ("followed", 1)
    assert worst_turn(score, pan) < 0.5


def test_the_set_is_found_again_after_a_cut():
    photo, size = cv2.resize(skimage.data.coffee(), (384, 256), interpolation=cv2.INTER_AREA), Size(384, 256)
    flat = PhotoSet(photo, np.full(photo.shape[:2], 4, np.float32), lens(size))
    conditions = Shot(Scenery(flat), Cameras.still(flat.K, 9), size, 4).conditions()
    score = measure([photo] * 4 + [photo[::-1, ::-1]] * 5, conditions)
    assert (score.verdict, score.tracked_share) == ("wrong", 1)
    assert score.frame_rotation_errors_deg == pytest.approx([0] * 4 + [180] * 5, abs=0.5)


def test_a_tiny_blurred_and_noisy_clip_is_measured():
    size, random = Size(128, 128), np.random.default_rng(0)
    frames = [
        cv2.GaussianBlur(each / 255, (0, 0), 1.2) + random.normal(0, 0.02, each.shape)
        for each in filmed(swerve, size=size)
    ]
    obeyed, disobeyed = (measure(frames, designed(each, size=size)) for each in (swerve, still))
    assert (obeyed.verdict, disobeyed.verdict) == ("followed", "wrong")
    assert obeyed.rank < disobeyed.rank < Score().rank


def test_depth_is_found_again_from_the_point_render():
    size = Size(480, 320)
    frames, conditions = filmed(swerve, 9, size), dataclasses.replace(designed(swerve, 9, size), source=None)
    assert measure(frames, conditions).verdict == "followed"
    assert measure(frames[:1] * 9, conditions).verdict == "frozen"
    for unclear in (
        dataclasses.replace(conditions, frames=[].__iter__),
        dataclasses.replace(designed(swerve), source=None),
    ):
        unmeasured = measure(frames, unclear)
        assert unmeasured.track_error_px is None
        assert "no depth" in str(unmeasured)


@pytest.mark.parametrize("blur", [0.1, 3, 1000])
def test_what_cannot_be_tracked_gets_a_reason_and_no_number(blur):
    noise = np.random.default_rng(0).normal(size=(COUNT, SIZE.height, SIZE.width, 3))
    frames = [0.5 + 0.2 * min(blur + 0.9, 8) * cv2.GaussianBlur(each, (21, 21), blur) * (blur < 1000) for each in noise]
    score = measure([filmed(swerve, 1)[0], *frames[1:]], designed(swerve))
    assert (score.verdict, score.track_error_px, score.ate, score.rre, score.cameras) == ("unknown", *[None] * 4)
    assert "Too little could be tracked" in str(score)


@pytest.mark.parametrize("is_plain", [False, True])
def test_an_object_is_measured_apart_from_the_camera(is_plain):
    conditions, takes = designed(swerve, slide=0.8), [filmed(swerve, slide=slide) for slide in (0.8, 0)]
    for picture in (conditions.image, *takes[0], *takes[1]) if is_plain else ():
        picture[room.is_red(picture)] = 210, 60, 50
    moved, left = (measure(frames, conditions) for frames in takes)
    assert moved.verdict == left.verdict == "followed"
    assert moved.obj_mc < 1
    assert left.obj_mc == pytest.approx(0.4 * lens(SIZE)[0, 0] / 3.8, rel=0.15)  # Half way, on average, at 3.8 m.


def test_jumps_at_a_seam_are_found():
    size = Size(160, 112)
    frames = filmed(swerve, 85, size)
    frames[45:] = [np.roll(each, 3, axis=1) + np.uint8(12) for each in frames[45:]]
    (seam,) = measure(frames, designed(swerve, 85, size)).seams
    assert seam.first_frame < 45 < seam.last_frame
    assert (seam.colour_jump, seam.motion_jump_px) == (pytest.approx(12, abs=1), pytest.approx(3, abs=0.3))
    assert seam.usual_colour_jump < 1 and seam.usual_motion_jump_px < 0.3


def test_paths_are_compared_up_to_a_similarity():
    frames = np.arange(14)
    path = np.array([room.pose((at / 13, 0, 0), pan=at) for at in frames])
    elsewhere = path.copy()
    elsewhere[:, :3, 3] *= 3
    same = compare(room.pose((1, 2, 3), 20, 30, 40) @ elsewhere, path, frames, 4)
    assert max(value for name, value in same.items() if name != "position_error") < 1e-6
    frozen = compare(path[[0] * 14], path, frames, 4)
    expected = {
        "ate": np.std(frames / 13),
        "rpe": 1 / 13,
        "rre": 1,
        "rot_err": np.radians(frames.sum()),
        "trans_err": 7,
    }
    assert {name: frozen[name] for name in expected} == pytest.approx(expected)
    chords = 2 * np.sqrt(2) * np.sin(np.radians(frames) / 2)
    assert frozen["cam_mc"] == pytest.approx(np.hypot(chords, frames / 13).sum())
    backwards = path * (1, 1, 1, -1)
    backwards[:, 3, 3] = 1
    assert compare(backwards, path, frames, 4)["ate"] == pytest.approx(2 * expected["ate"])


@pytest.mark.parametrize(("count", "fps"), [(25, 24), (13, 12), (COUNT, 30)])
def test_another_programs_video_is_measured_at_its_own_times(count, fps, tmp_path):
    with av.open(tmp_path / "clip.mp4", "w") as container:
        stream = container.add_stream("libx264", Fraction(fps), {"crf": "12"}, width=SIZE.width, height=SIZE.height)
        for frame in filmed(swerve, count):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    score = measure_file(tmp_path / "clip.mp4", designed(swerve))
    assert score.track_error_px < 0.3
    assert worst_turn(score, swerve) < 0.5


def test_arrays_and_folders_are_measured_and_bad_ones_refused(tmp_path):
    frames, conditions = filmed(swerve, 9), designed(swerve, 9)
    for name in ("frames", "frames.npy"):
        write_output(frames, 9, 16, "previs", tmp_path / name)
        assert measure_file(tmp_path / name, conditions).track_error_px < 0.3
    for array, cause in (
        (np.array(frames, float), "not from 0 to 1"),
        (np.array(frames)[:, :, :100], "own conditions"),
        (frames[0], "Save bytes"),
    ):
        np.save(tmp_path / "bad.npy", array)
        with pytest.raises(InputError, match=cause):
            measure_file(tmp_path / "bad.npy", conditions)
    spared = score_take(tmp_path / "bad.npy", "previs", conditions, Settings(), None, lambda progress: None)
    assert "Save bytes" in str(spared)


@pytest.mark.parametrize("name", ["best.npy", "frames"])
def test_the_closest_seed_is_kept(name, tmp_path, capsys):
    class Unsteady(LocalStudio):
        def shoot(self, engine, conditions, settings, delivery, path, take):
            frames = filmed(lambda share: swerve(share * (0, 1, 0.5)[settings.seed]), 9)
            write_output(frames, 9, 16, engine, path)

    conditions, watch = designed(swerve, 9), lambda progress: None
    Session(Unsteady(watch), "uni3c", Settings(seed=0), tmp_path / name, 3, watch).shoot(conditions)
    assert "Seed 0: FROZEN CAMERA" in (said := capsys.readouterr().out)
    assert "seed 1.\nCamera followed" in said
    assert [each.name for each in tmp_path.iterdir()] == [name]
    assert measure_file(tmp_path / name, conditions).verdict == "followed"


def test_the_command_prints_json_and_plots(shotwright, tmp_path):
    write_conditions(designed(swerve), tmp_path / "c.npz")
    write_output(filmed(still), COUNT, 16, "uni3c", tmp_path / "take.mp4")
    options = "--conditions", tmp_path / "c.npz", "--json", "--plot", tmp_path / "plot.png"
    shotwright("measure", tmp_path / "c.npz", *options, fails="cannot be read as a video")
    assert not (tmp_path / "plot.png").exists()
    printed = json.loads(shotwright("measure", tmp_path / "take.mp4", *options))
    assert printed["verdict"] == "frozen"
    assert min(printed[name] for name in ("track_error_px", "ate", "rpe", "rre")) > 0.01
    assert len(Image.open(tmp_path / "plot.png").getcolors(1 << 16)) > 100


def test_a_folder_is_evaluated_through_a_server(shotwright, room_files, server, tmp_path):
    for source, name in (("room.png", "a.png"), ("depth.npy", "a.depth.npy"), ("K.txt", "a.intrinsics.txt")):
        shutil.copy(room_files / source, tmp_path / name)
    write_conditions(designed(swerve, 9, slide=0.5), tmp_path / "slide.npz")
    (tmp_path / "moves.txt").write_text("# One shot a line.\ntruck-left:0.2 pan-right:2\n")
    printed = shotwright("evaluate", tmp_path, "--frames", 5, "--server", server.address, "--keep", tmp_path / "kept")
    heads, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in printed.splitlines() if "|" in line)
    table = {row[0]: dict(zip(heads, row, strict=True)) for row in rows}
    assert list(table) == ["a truck-left:0.2 pan-right:2", "slide", "Mean", "Measured"]
    assert float(table["Mean"]["Error px"]) < 1 and float(table["slide"]["ObjMC"]) < 1
    assert (table["Measured"]["ATE"], table["Measured"]["ObjMC"]) == ("2/2", "1/2")
    assert "followed in 2 of 2 takes by previs" in printed
    assert len(list((tmp_path / "kept").iterdir())) == 6

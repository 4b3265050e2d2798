import json
import shutil
import zipfile

import av
import numpy as np
import pytest
import torch
from PIL import Image

from shotwright_stage.cameras import model_pivot
from shotwright_stage.video.outputs import write_output
from shotwright_stage.video.uni3c_folder import read_uni3c_folder
from tests import room


@pytest.fixture
def shot(room_files):
    return ["shot", room_files / "room.png", "--depth", room_files / "depth.npy", "--intrinsics", room_files / "K.txt"]


def test_rasterise_matches_the_vectors(shotwright, shared, tmp_path):
    folder, out = shared / "conformance/render", tmp_path / "c.npz"
    vectors, cameras = np.load(folder / "points_camera_only.npz"), folder / "points_camera_only.npz"
    np.save(tmp_path / "d.npy", np.load(folder / "scene_depth.npz")["depth"])
    shotwright("rasterise", folder / "scene_rgb.png", "--depth", tmp_path / "d.npy", "--cameras", cameras, "-o", out)
    written = np.load(out)
    np.testing.assert_array_equal(written["render"][0], Image.open(folder / "scene_rgb.png"))
    assert (np.abs(written["render"][1:].astype(int) - vectors["render"]).max(-1) > 1).mean() <= 1e-3
    assert (written["hole_mask"] != vectors["hole_mask"] * 255).mean() <= 1e-4
    assert model_pivot(written["w2c"][0])
    assert {member.compress_type for member in zipfile.ZipFile(out).infolist()} == {zipfile.ZIP_STORED}


@pytest.mark.parametrize("remote", [False, True])
def test_generate_matches_the_vectors(shotwright, shared, tiny_models, server, tmp_path, remote):
    vectors = shared / "conformance/model/pipeline_camera_only.npz"
    prompt = json.loads(vectors.with_suffix(".json").read_bytes())["prompt"]
    options = ["--prompt", prompt, "--steps", 4, "--dtype", "float32", *(["--server", server.address] * remote)]
    shotwright("generate", vectors, *tiny_models, *options, "-o", tmp_path / "out.npy")
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), np.load(vectors)["frames"], atol=1e-3, rtol=0)


def test_a_shot_is_labelled_previs_and_follows_the_move(shotwright, shot, tmp_path):
    out = tmp_path / "file: 镜头.mp4"
    said = shotwright(*shot, "--move", "truck-left:0.5", "--frames", 8, "--engine", "previs", "-o", out)
    assert "not generated video" in said
    with av.open(out) as video:
        assert "previs" in video.metadata["comment"]
        assert video.streams.video[0].average_rate == 16
        frames = [np.asarray(frame.to_image().resize((room.WIDTH, room.HEIGHT))) for frame in video.decode()]
    assert len(frames) == 9
    assert np.abs(frames[0].astype(int) - room.trace(room.pose())[0]).mean() < 2.5
    assert room.overlap(room.is_red(frames[-1]), room.is_red(room.trace(room.pose((-0.5, 0, 1.5)))[0])) > 0.95


def test_saved_conditions_give_the_same_frames_through_a_server(shotwright, shot, server, tmp_path):
    saved = tmp_path / "c.npz"
    shotwright(*shot, "--frames", 5, "--engine", "previs", "--save-conditions", saved, "-o", tmp_path / "a.npy")
    for _ in range(2):  # A folder of our own frames may be written again.
        shotwright("generate", saved, "--server", server.address, "-o", tmp_path / "frames")
    frames = [Image.open(path) for path in sorted((tmp_path / "frames").iterdir())]
    assert "previs" in frames[0].info["Software"]
    np.testing.assert_allclose(np.array(frames) / 255, np.load(tmp_path / "a.npy"), atol=1e-6)


def test_previs_without_depth_still_fills_the_holes(shotwright, shot, server, tmp_path):
    shotwright(
        *shot, "--frames", 5, "--engine", "previs", "--save-conditions", tmp_path / "c.npz", "-o", tmp_path / "a"
    )
    arrays = {name: array for name, array in np.load(tmp_path / "c.npz").items() if name != "depth"}
    np.savez(tmp_path / "c.npz", **arrays)
    shotwright("generate", tmp_path / "c.npz", "--server", server.address, "-o", tmp_path / "out.npy")
    in_holes = np.load(tmp_path / "out.npy")[arrays["hole_mask"] > 0]
    assert np.ptp(in_holes, axis=1).mean() > 0.2  # The room's colours, not grey.


def test_a_uni3c_folder_is_read_at_uni3cs_size(shotwright, tiny_models, tmp_path):
    photo = room.trace(room.pose())[0]
    holes = room.is_red(photo)
    write_output([photo] * 5, 5, 16, "test", tmp_path / "render.mp4")
    write_output([np.dstack([holes * np.uint8(255)] * 3)] * 5, 5, 16, "test", tmp_path / "render_mask.mp4")
    cameras = {"intrinsic": room.K.tolist(), "extrinsic": [np.eye(4).tolist()] * 5, "width": 480, "height": 320}
    (tmp_path / "cam_info.json").write_text(json.dumps(cameras))
    conditions = read_uni3c_folder(tmp_path)
    np.testing.assert_allclose(conditions.cameras.K[4, :2, 2], (736 / 2, 496 / 2))
    np.testing.assert_array_equal(list(conditions.frames())[3].hole_mask > 0, holes)
    shotwright("generate", tmp_path, *tiny_models, "--steps", 1, "-o", tmp_path / "out.npy")
    assert np.load(tmp_path / "out.npy").shape == (5, 496, 736, 3)


def test_a_shot_is_checked_exported_for_uni3c_and_delivered(shotwright, shot, server, room_files, tmp_path):
    take, cut, folder = tmp_path / "take.mov", tmp_path / "给 editor.mp4", tmp_path / "uni3c"
    options = "--move", "pan-left:60", "--frames", 5, "--prompt", "雨夜的街道", "--server", server.address
    said = shotwright(*shot, *options, "--save-conditions", folder, "-o", take)
    assert "Too many holes" in said and "Move too fast" in said
    assert len(read_uni3c_folder(folder).cameras) == 5
    shotwright("deliver", take, "--fps", 32, "--photo", room_files / "room.png", "-o", cut)
    with av.open(take) as master, av.open(cut) as delivered:
        video = delivered.streams.video[0]
        assert master.streams.video[0].codec.name == "prores"
        assert (video.width, video.height, video.average_rate, video.frames) == (744, 496, 32, 10)
    shotwright("deliver", take, "-o", take, fails="replace the take")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--move", "fly"], "no move called"),
        (["--frames", 0], "needs 1 to 1601"),
        (["--frames", 10**9], "needs 1 to 1601"),
        (["--steps", 0], "Steps must be"),
        (["--engine", "sora"], "--engine"),
        (["--depth", "absent.png"], "no file at absent.png"),
        (["--depth", __file__], "cannot be read as depth"),
        (["--server", "not an address"], "not an address"),
        (["--backbone", "./absent", "--controller", "./absent"], "no model folder"),
        (["--save-conditions", f"{__file__}/c.npz", "--engine", "previs", "--frames", 1], "test_cli.py"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(shotwright, shot, tmp_path, options, cause):
    shotwright(*shot, *options, "-o", tmp_path / "out.mp4", fails=cause)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_uni3c_is_never_swapped_for_previs(shotwright, shot, own_server, tmp_path):
    for where in ([], ["--server", own_server.address]):
        shotwright(*shot, "--engine", "uni3c", *where, "-o", tmp_path / "out.mp4", fails="needs a CUDA GPU")
    assert not list(tmp_path.iterdir())


def test_a_folder_of_other_files_is_not_overwritten(shotwright, shot, tmp_path):
    shutil.copy(__file__, tmp_path)
    shotwright(*shot, "-o", tmp_path, fails="holds other files")
    shotwright(*shot, "-o", tmp_path / "out.avi", fails=".mp4, .mov, .npy or a folder")
    assert len(list(tmp_path.iterdir())) == 1

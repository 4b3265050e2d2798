import functools
import hashlib
import http.server
import json
import shutil
import threading

import numpy as np
import pytest
import skimage.data
import torch
from diffusers import WanTransformer3DModel
from transformers import VitPoseBackboneConfig, VitPoseConfig, VitPoseForPoseEstimation, VitPoseImageProcessorPil

from shotwright_backend import realisdance_colours
from shotwright_backend.engines import Models
from shotwright_backend.engines.uni3c.engine import Uni3CEngine
from shotwright_backend.perception.people import KeypointFinder
from shotwright_protocol.client import Client
from shotwright_protocol.progress import Reporter
from shotwright_protocol.tasks import Settings
from shotwright_stage.conditions_file import read_conditions
from shotwright_stage.errors import InputError
from shotwright_stage.people import colours
from shotwright_stage.photo_file import read_photo
from tests import performer

SILENT = Reporter(lambda progress: None)


@pytest.fixture(scope="module")
def unified(shared):
    return shared / "conformance/model/pipeline_unified.npz"


@pytest.fixture(scope="module")
def realisdance(shared):
    return shared / "conformance/checkpoints/RealisDance-DiT-tiny"


@pytest.mark.parametrize("remote", [False, True])
def test_generate_matches_the_unified_vectors(shotwright, unified, realisdance, tiny_models, server, tmp_path, remote):
    prompt = json.loads(unified.with_suffix(".json").read_bytes())["prompt"]
    # The server is told no backbone, so it must pick by what the shot holds.
    where = (
        ["--server", server.address, "--engine", "uni3c"] if remote else ["--backbone", realisdance, *tiny_models[2:]]
    )
    shotwright(
        "generate", unified, *where, "--prompt", prompt, "--steps", 4, "--dtype", "float32", "-o", tmp_path / "a.npy"
    )
    np.testing.assert_allclose(np.load(tmp_path / "a.npy"), np.load(unified)["frames"], atol=1e-3, rtol=0)


def test_people_alone_need_no_controller_and_no_point_render(shotwright, unified, realisdance, server, tmp_path):
    given, results = dict(np.load(unified)), []
    engine = Uni3CEngine.load(Models(str(realisdance), "/absent", people=True, camera_control=False), "cpu")
    for changed in ({}, {"render": 0 * given["render"]}, {"hands": given["body"]}):
        np.savez(tmp_path / "c.npz", **given | changed)
        results.append(
            list(engine.generate(read_conditions(tmp_path / "c.npz"), Settings(steps=2, camera_control=False), SILENT))
        )
    np.testing.assert_array_equal(results[0], results[1])
    assert np.abs(np.subtract(results[0], results[2])).mean() > 1e-3
    alone = ["--engine", "uni3c", "--no-camera-control", "--server", server.address, "-o", tmp_path / "a.npy"]
    shotwright("generate", unified, "--steps", 2, "--guidance", 2, *alone)
    np.testing.assert_allclose(np.load(tmp_path / "a.npy"), results[0], atol=1e-4)
    shotwright("generate", unified.with_name("pipeline_camera_only.npz"), *alone, fails="no tracks to carry")


def test_a_text_to_video_folder_generates_under_the_controller(unified, tiny_models, tmp_path):
    unused = shutil.ignore_patterns("transformer", "image_*")
    folder = shutil.copytree(tiny_models[1], tmp_path / "t2v", ignore=unused, copy_function=shutil.copyfile)
    config = WanTransformer3DModel.load_config(tiny_models[1] / "transformer")
    config |= {"in_channels": 16, "image_dim": None, "added_kv_proj_dim": None}
    WanTransformer3DModel.from_config(config).save_pretrained(folder / "transformer")
    engine = Uni3CEngine.load(Models(str(folder), str(tiny_models[3])), "cpu")
    conditions = read_conditions(unified.with_name("pipeline_camera_only.npz"))
    steered, free = (
        list(engine.generate(conditions, Settings(steps=2, control_strength=each), SILENT)) for each in (1, 0)
    )
    assert np.shape(steered) == (9, 64, 96, 3)
    assert np.abs(np.subtract(steered, free)).mean() > 1e-3


def test_the_street_photos_person_is_replaced_by_a_walker(shotwright, shared, server, tmp_path):
    samples, saved = shared / "samples", tmp_path / "c.npz"
    shot = [
        "shot",
        samples / "photos/person_street.png",
        "--motion",
        samples / "motions/kimodo_soma_walk.npz",
        "--follow",
    ]
    options = ["--move", "orbit-left", "--frames", 5, "--server", server.address, "--save-conditions", saved]
    said = shotwright(*shot, *options, "-o", tmp_path / "previs.npy")
    assert "person 1" in said
    assert "approximate colours" in said
    with Client(server.address) as client:  # A pink blur in the distance is not a second person.
        assert client.find_people(read_photo(shot[1]).pixels)[0].max() == 1
    given, previs = np.load(saved), np.load(tmp_path / "previs.npy")
    person, first, last = (np.argwhere(mask > 0) for mask in (given["person_mask"], *given["body_depth"][[0, -1]]))
    height = np.ptp(person[:, 0])
    assert 0.6 < height / given["image"].shape[0] < 0.75
    assert np.abs(first.mean(axis=0) - person.mean(axis=0)).max() < 0.06 * height
    assert abs(first[:, 0].max() - person[:, 0].max()) < 0.04 * height
    assert np.abs(last.mean(axis=0) - first.mean(axis=0)).max() < 0.03 * height  # The camera kept up.
    assert (
        previs[0][tuple(first.T)].mean() > 0.5 > 0.25 > given["image"][tuple(person.T)].mean() / 255
    )  # She wears black.
    shotwright(
        "generate", saved, "--engine", "uni3c", "--steps", 1, "--server", server.address, "-o", tmp_path / "a.npy"
    )
    assert np.load(tmp_path / "a.npy").shape == previs.shape


def test_two_people_are_found_apart_and_largest_first(server):
    astronaut = skimage.data.astronaut()
    photo = np.hstack([np.pad(astronaut[::2, ::2], ((256, 0), (0, 0), (0, 0)), constant_values=170), astronaut])
    with Client(server.address) as client:
        labels, _ = client.find_people(photo)
    assert (labels[120, 256 + 225], labels[256 + 60, 112], labels[20, 20]) == (1, 2, 0)


def test_vitposes_heatmaps_become_points_in_the_photo(tmp_path, monkeypatch):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "num_experts": 6, "part_features": 4}
    config = VitPoseConfig(backbone_config=VitPoseBackboneConfig(**sizes, out_indices=[1]), num_labels=17)
    VitPoseForPoseEstimation(config).save_pretrained(tmp_path)
    VitPoseImageProcessorPil().save_pretrained(tmp_path)
    finder, rows_and_columns = KeypointFinder(str(tmp_path)), np.indices((300, 400)).transpose(1, 2, 0)
    spots = np.array([(100, 60), (220, 310)])
    brightness = sum(np.exp(-((rows_and_columns - spot) ** 2).sum(axis=2) / 72) for spot in spots)
    photo = np.dstack([255 * brightness] * 3).astype(np.uint8)

    def see_the_spot(model, inputs, output):
        """In place of trained weights: every keypoint is where the crop is bright."""
        bright = torch.nn.functional.interpolate(
            inputs[0][:, :1], output.heatmaps.shape[2:], mode="bilinear", align_corners=True
        )
        output.heatmaps[:] = (bright - bright.min()) / (bright.max() - bright.min())

    finder.network.register_forward_hook(see_the_spot)
    found = finder(photo, np.array([(20.0, 40, 120, 260), (250, 90, 390, 280)]))
    assert found.shape == (2, 17, 3)
    np.testing.assert_allclose(found[:, 3, :2], spots[:, ::-1] + 0.5, atol=0.5)
    assert (found[..., 2] > 0.7).all()


def test_motion_writes_joints_and_chains(shotwright, tmp_path):
    walk, out = performer.save_walk(tmp_path / "走 1.npz"), tmp_path / "joints.npz"
    assert "60 frames at 30 fps, Y up" in shotwright("motion", walk, "-o", out)
    written = np.load(out)
    assert (written["joints"].shape, written["names"][15], written["fps"]) == ((60, 55, 3), "head", 30)
    assert written["joints"][:, 15, 2].min() > 1.4
    shotwright("motion", walk, walk, "--fps", 60, "--smooth", 0.05, "-o", out)
    assert (len(np.load(out)["joints"]), np.load(out)["fps"]) == (95, 60)
    shotwright("motion", __file__, "-o", tmp_path / "bad.npz", fails="cannot be read as a motion")
    shotwright("motion", walk, "-o", walk, fails="the motion itself")
    assert not (tmp_path / "bad.npz").exists()


def test_colours_are_installed_only_if_their_checksums_match(shotwright, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert "non-commercial" in shotwright("models")
    for name in colours.SHA256:
        (tmp_path / name).write_text(name)
    shotwright("models", "--from", tmp_path, fails="checksum differs")
    assert not realisdance_colours.is_installed()
    for name in colours.SHA256:
        monkeypatch.setitem(colours.SHA256, name, hashlib.sha256(name.encode()).hexdigest())
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        with pytest.raises(InputError, match="could not be downloaded"):
            realisdance_colours.install(f"http://127.0.0.1:{site.server_port}/absent")
        realisdance_colours.install(f"http://127.0.0.1:{site.server_port}")
        site.shutdown()
    assert "colours: installed" in shotwright("models")

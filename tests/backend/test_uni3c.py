import dataclasses
import json
import shutil

import numpy as np
import pytest
import torch

from shotwright_backend.engines import Models
from shotwright_backend.engines.uni3c.engine import Uni3CEngine
from shotwright_backend.engines.wan.encoders import clean_prompt
from shotwright_backend.engines.wan.inputs import Inputs
from shotwright_backend.engines.wan.window_report import WindowReport
from shotwright_protocol.progress import Reporter
from shotwright_protocol.tasks import Settings
from shotwright_stage.cameras import Cameras
from shotwright_stage.conditions import Conditions, Figures, Frame
from shotwright_stage.conditions_file import read_conditions
from shotwright_stage.conform import Size, video_size
from shotwright_stage.errors import InputError
from shotwright_stage.photo_set import resize_photo

SILENT = Reporter(lambda progress: None)


@pytest.fixture(scope="module")
def vectors(shared):
    return shared / "conformance/model/pipeline_camera_only.npz"


@pytest.fixture(scope="module")
def engine(tiny_models):
    return Uni3CEngine.load(Models(str(tiny_models[1]), str(tiny_models[3]), "float32"), "cpu")


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-4), ("bfloat16", 0.06)])
@pytest.mark.parametrize("gigabytes", ["80", "0"])  # With none, the blocks are streamed and the encoders offloaded.
def test_the_pipeline_matches_the_vectors(vectors, tiny_models, monkeypatch, dtype, tolerance, gigabytes):
    monkeypatch.setenv("SHOTWRIGHT_GPU_GB", gigabytes)
    described, expected = json.loads(vectors.with_suffix(".json").read_bytes()), np.load(vectors)["final_latents"]
    assert clean_prompt(described["prompt"]) == described["prompt_cleaned"]
    engine = Uni3CEngine.load(Models(str(tiny_models[1]), str(tiny_models[3]), dtype), "cpu")
    with torch.inference_mode():
        latents = engine.denoise(
            read_conditions(vectors),
            Settings(described["prompt"], steps=4),
            torch.tensor(np.load(vectors)["noise"]),
            WindowReport(SILENT),
        ).numpy()
    assert np.linalg.norm(latents - expected) / np.linalg.norm(expected) < tolerance


def test_resizing_matches_the_vectors(shared):
    given = dict(np.load(shared / "conformance/model/condition_resize.npz"))
    size = video_size(*Size.of(given["image"]), given["max_area"])
    cameras = Cameras.checked(given["K"], given["w2c"]).resized(Size.of(given["render"][0]), size)
    conditions = Conditions(
        resize_photo(given["image"], size),
        cameras,
        lambda: map(Frame, given["render"], given["hole_mask"]),
        figures=lambda: map(Figures, given["body"], given["body"]),
    )
    inputs = Inputs(conditions, torch.device("cpu"))
    render, hole_mask, body, _ = (
        torch.cat(chunks, 2)
        for videos in (inputs.render_and_holes(), inputs.body_and_hands())
        for chunks in zip(*videos, strict=True)
    )
    np.testing.assert_array_equal(inputs.image, given["out_image"])
    np.testing.assert_array_equal(hole_mask, given["out_hole_mask"])
    np.testing.assert_allclose(render, given["out_render"], atol=1e-5)
    np.testing.assert_allclose(body, given["out_body"], atol=1e-5)
    np.testing.assert_allclose(inputs.rays(), given["out_pluecker"], atol=1e-4)


def test_the_seed_decides_the_take(engine, vectors):
    conditions = dataclasses.replace(read_conditions(vectors), noise=None)
    first, again, other = (
        list(engine.generate(conditions, Settings(steps=1, seed=seed), SILENT)) for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert np.abs(np.subtract(first, other)).mean() > 0.01


def test_any_size_and_frame_count_is_conformed(engine, vectors, tmp_path):
    given = np.load(vectors)
    cropped = {name: given[name][:7, :50, :90] for name in ("render", "hole_mask")}
    np.savez(tmp_path / "c.npz", image=given["image"][:50, :90], K=given["K"], w2c=given["w2c"][:7], **cropped)
    assert np.shape(list(engine.generate(read_conditions(tmp_path / "c.npz"), Settings(steps=1), SILENT))) == (
        7,
        48,
        80,
        3,
    )


def test_a_text_encoder_that_lacks_a_tensor_is_refused(tiny_models, tmp_path):
    folder = shutil.copytree(tiny_models[1], tmp_path / "wan", copy_function=shutil.copyfile)
    config = json.loads((folder / "text_encoder/config.json").read_text())
    (folder / "text_encoder/config.json").write_text(json.dumps(config | {"num_layers": 3}))
    with pytest.raises(InputError, match="text_encoder lacks"):
        Uni3CEngine.load(Models(str(folder), str(tiny_models[3]), "float32"), "cpu")

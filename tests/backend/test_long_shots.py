import dataclasses

import numpy as np
import pytest
import torch

from shotwright_backend.engines import Models, check_job
from shotwright_backend.engines.uni3c.engine import Uni3CEngine
from shotwright_backend.engines.wan.window_report import WindowReport
from shotwright_protocol.progress import Reporter
from shotwright_protocol.tasks import Settings
from shotwright_stage.cameras import Cameras, first_model_camera, translation
from shotwright_stage.conditions import Conditions, Figures, Frame
from shotwright_stage.conform import OVERLAP, window_spans
from shotwright_stage.errors import InputError

SILENT, COUNT = Reporter(lambda progress: None), 87
FIRST, SECOND = window_spans(COUNT)
PICTURES = np.random.default_rng(0).integers(0, 256, (3, COUNT, 16, 32, 3), dtype=np.uint8)
K = np.array([[30.0, 0, 16], [0, 30, 8], [0, 0, 1]])


def shot(people, render=PICTURES[0], body=PICTURES[1], sideways=0.0):
    steps = np.linspace(0, 1, COUNT) + sideways * (np.arange(COUNT) >= FIRST.stop)
    cameras = Cameras.checked(K, np.array([translation((step, 0, 0)) for step in steps]) @ first_model_camera(4))
    figures = (lambda: map(Figures, body, PICTURES[2])) if people else None
    return Conditions(render[0], cameras, lambda: (Frame(each, 0 * each[..., 0]) for each in render), figures=figures)


@pytest.fixture(scope="module", params=[False, True], ids=["wan", "realisdance"])
def people(request):
    return request.param


@pytest.fixture(scope="module")
def engine(tiny_models, people):
    backbone = tiny_models[1].with_name("RealisDance-DiT-tiny") if people else tiny_models[1]
    return Uni3CEngine.load(Models(str(backbone), str(tiny_models[3]), people=people), "cpu")


def generated(engine, conditions, **settings):
    return np.array(list(engine.generate(conditions, Settings(steps=2, guidance=1, **settings), SILENT)))


def test_the_later_window_still_answers_to_each_control_and_the_earlier_does_not(engine, people):
    late = np.where(np.arange(COUNT)[:, None, None, None] >= FIRST.stop, PICTURES[:, ::-1], PICTURES)
    plain = generated(engine, shot(people))
    assert plain.shape == (COUNT, 16, 32, 3)
    changes = [
        (shot(people, sideways=1), {}),
        (shot(people, render=late[0]), {}),
        (shot(people), {"later_prompts": ("a red dog",)}),
    ]
    for conditions, settings in changes + [(shot(people, body=late[1]), {})] * people:
        changed = generated(engine, conditions, **settings)
        np.testing.assert_array_equal(changed[: SECOND.start], plain[: SECOND.start])
        assert np.abs(changed - plain)[FIRST.stop :].mean() > 1e-3


def test_a_window_is_held_to_the_end_of_the_one_before(engine, people):
    tail, conditions = PICTURES[2, :OVERLAP] / np.float32(255), shot(people)
    noise = torch.randn(1, 16, 23, 2, 4, generator=torch.Generator().manual_seed(0))
    with torch.inference_mode():
        latents = engine.denoise(conditions, Settings(steps=3), noise, WindowReport(SILENT), tail)
        expected = engine.encoders.vae.encode(
            (torch.tensor(tail).permute(3, 0, 1, 2)[None] * 2 - 1).split([1, 4, 4, 4, 4], 2)
        )
        other = engine.denoise(
            conditions, Settings(steps=3), noise, WindowReport(SILENT), np.concatenate([tail[:1], tail[:0:-1]])
        )
    np.testing.assert_allclose(latents[:, :, :5], expected, atol=1e-4)
    assert (latents - other)[:, :, 5:].abs().mean() > 1e-3


def test_no_frame_is_doubled_or_lost_at_a_seam(engine, people, monkeypatch):
    """With a model that copies its point render, the take must be the render, frame for frame."""
    count = 241
    render = np.broadcast_to(np.arange(count, dtype=np.uint8)[:, None, None, None], (count, 16, 32, 3))
    conditions = dataclasses.replace(
        shot(False, render), cameras=Cameras.checked(K, np.tile(first_model_camera(4), (count, 1, 1)))
    )
    monkeypatch.setattr(
        engine, "denoise", lambda window, *unused: np.array([frame.render for frame in window.frames()])
    )
    monkeypatch.setattr(engine, "decode", lambda frames, report: frames / np.float32(255))
    np.testing.assert_allclose(generated(engine, conditions) * 255, render, atol=1e-2)


def test_a_prompt_with_no_window_is_refused():
    with pytest.raises(InputError, match="2 window"):
        check_job("uni3c", shot(False), Settings(backbone="any", later_prompts=("a", "b")))

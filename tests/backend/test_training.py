import dataclasses
import os
import pickle
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from shotwright_backend.engines import Models
from shotwright_backend.engines.motioncanvas.engine import MotionCanvasEngine
from shotwright_backend.engines.uni3c.engine import Uni3CEngine
from shotwright_backend.engines.wan.encoders import Encoders, load_networks
from shotwright_backend.engines.wan.latents import to_chunks
from shotwright_backend.engines.wan.stand_in_vae import StandInVae
from shotwright_backend.training import trainer
from shotwright_backend.training.batches import Order
from shotwright_backend.training.clip_file import list_clips, read_clip, write_clip
from shotwright_backend.training.latents import LatentCache, to_pixels
from shotwright_backend.training.recipe import Recipe
from shotwright_backend.training.runs import Subject, make_trainee, train
from shotwright_backend.training.small_backbone import write_small_backbone
from shotwright_backend.training.synthetic import Scene
from shotwright_backend.training.trainer import STATE, Machinery
from shotwright_protocol.progress import Reporter
from shotwright_protocol.quality import plan_steps
from shotwright_protocol.tasks import Settings
from shotwright_stage.conform import Size
from shotwright_stage.errors import InputError
from tests.conftest import COMMAND

RECIPE = Recipe(steps=4, batch=2, rate=1e-3, warm_up=2, decay=True)
WHOLE_BATCH = Machinery(at_once=2, save_every=2)
CPU = torch.device("cpu")
WEIGHTS = "transformer/diffusion_pytorch_model.safetensors"


class Fixed:
    """In place of a random generator, so that nothing is dropped."""

    def __init__(self, continues=False):
        self.last = 0.3 if continues else 0.6

    def random(self, count=None):
        return np.append(np.full(count - 1, 0.6), self.last) if count else 0.6

    def permutation(self, values):
        return values

    def integers(self, stop):
        return stop - 1


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    for number, size in enumerate([Size(48, 32)] * 3 + [Size(32, 48)]):
        clip = Scene.random(0, number, camera=True, discs=True).clip(size, 9)
        write_clip(clip._replace(prompt="two discs " * number), folder, f"clip {number}")
    return folder


@pytest.fixture(scope="module")
def backbone(clips, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    write_small_backbone(folder / "untrained", seed=0, heads=2, blocks=2)
    train(Subject("backbone", str(folder / "untrained")), clips, folder / "backbone", RECIPE, WHOLE_BATCH)
    return str(folder / "backbone")


@pytest.fixture(scope="module")
def controller(clips, backbone, tmp_path_factory):
    train(Subject("controller", backbone), clips, folder := tmp_path_factory.mktemp("controller"), RECIPE, WHOLE_BATCH)
    return folder


def weights_in(folder):
    path = folder / "controlnet.pth"
    return torch.load(path, weights_only=True) if path.exists() else load_file(folder / WEIGHTS)


def loaded(clip, backbone, controller=None, **chosen):
    chosen |= {"controller": str(controller), "follow_tracks": False} if controller else {}
    settings = Settings(clip.prompt, steps=2, guidance=1, backbone=str(backbone), **chosen)
    engine, name = (Uni3CEngine, "uni3c") if controller else (MotionCanvasEngine, "motioncanvas")
    return engine.load(Models.of(clip.conditions, settings, name), "cpu"), settings


def take(clip, *models, **chosen):
    engine, settings = loaded(clip, *models, **chosen)
    return np.array(list(engine.generate(clip.conditions, settings, Reporter(lambda progress: None))))


def both_velocities(subject, source, path, engine, settings, random, tail=None):
    """In training and in the engine, each from the clip's own file."""
    trainee = make_trainee(subject, source, [path], torch.float32)
    cache = LatentCache([path], source, torch.float32, trainee.parts())
    cache.fill([0], lambda: engine.encoders, print)
    trainee.get_ready(cache[0], recomputes=False)
    batch = trainee.batch([cache[0]], [random], CPU)
    latents, timestep = (
        torch.randn(batch["video"].shape, generator=torch.Generator().manual_seed(0)),
        torch.tensor([700.0]),
    )
    with torch.no_grad():
        encoded = engine._encode(read_clip(path).conditions, tail, lambda stage: None)
        job = engine.denoiser.prepare(encoded.prompts([engine.encoders.text(settings.prompt)]), encoded.controls)
        return trainee(latents, timestep, batch), engine.denoiser(
            job, latents, timestep, plan_steps(settings, False)[0]
        )[0]


def test_the_controller_trains_on_what_the_engine_gives_it(clips, tiny_models):
    path, (source, steering) = list_clips(clips)[1], tiny_models[1::2]
    engine, settings = loaded(read_clip(path), source, steering)
    ours, engines = both_velocities(
        Subject("controller", controller=str(steering)), source, path, engine, settings, Fixed()
    )
    torch.testing.assert_close(ours, engines, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("continues", [False, True])
def test_motioncanvas_trains_on_what_the_engine_gives_it(clips, backbone, tmp_path, continues):
    subject, path = Subject("motioncanvas", backbone, context=5, tracks=200), list_clips(clips)[1]
    train(subject, clips, tmp_path, dataclasses.replace(RECIPE, rate=0.02), WHOLE_BATCH)
    engine, settings = loaded(clip := read_clip(path), tmp_path)
    random, tail = (Fixed(continues), clip.video[:5] / np.float32(255)) if continues else (Fixed(), None)
    torch.testing.assert_close(
        *both_velocities(subject, tmp_path, path, engine, settings, random, tail), atol=1e-5, rtol=1e-4
    )


@pytest.mark.parametrize("model", ["backbone", "controller", "motioncanvas"])
def test_a_resumed_run_is_the_same_bit_for_bit(clips, backbone, tmp_path, monkeypatch, model):
    subject, step = Subject(model, backbone, tracks=8), trainer.Trainer._step
    train(subject, clips, tmp_path / "whole", RECIPE, WHOLE_BATCH)

    def interrupted(self, number):
        if number == 3:
            raise KeyboardInterrupt
        return step(self, number)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer.Trainer, "_step", interrupted)
        train(subject, clips, tmp_path / "broken", RECIPE, WHOLE_BATCH)
    half_way = {name: tensor.clone() for name, tensor in weights_in(tmp_path / "broken").items()}
    train(subject, clips, tmp_path / "broken", RECIPE, WHOLE_BATCH, resume=True)
    whole = weights_in(tmp_path / "whole")
    torch.testing.assert_close(weights_in(tmp_path / "broken"), whole, atol=0, rtol=0)
    assert not all(torch.equal(half_way[name], whole[name]) for name in whole)
    logs = [EventAccumulator(str(tmp_path / run / "training/tensorboard")).Reload() for run in ("whole", "broken")]
    assert [(each.step, each.value) for each in logs[0].Scalars("loss")] == [
        (each.step, each.value) for each in logs[1].Scalars("loss")
    ]


@pytest.mark.parametrize("subject", [Subject("controller"), Subject("motioncanvas", freeze=4)])
def test_the_backbone_stays_frozen(clips, backbone, tmp_path, monkeypatch, subject):
    made = []
    monkeypatch.setattr(
        "shotwright_backend.training.runs.make_trainee", lambda *given: made.append(make_trainee(*given)) or made[0]
    )
    train(subject._replace(backbone=backbone), clips, tmp_path, RECIPE, WHOLE_BATCH)
    before, after = load_file(f"{backbone}/{WEIGHTS}"), made[0].backbone.state_dict()
    assert all(torch.equal(before[name], after[name]) for name in before)
    began_at_zero = "controlnet.proj_out.0.weight" if subject.model == "controller" else "box_embedding.weight"
    assert weights_in(tmp_path)[began_at_zero].any()
    if subject.freeze:  # What is written has the adapters merged in.
        tokens, name = torch.randn(3, len(before["patch_embedding.bias"])), "blocks.0.attn1.to_v"
        merged = torch.nn.functional.linear(
            tokens, *(weights_in(tmp_path)[f"{name}.{each}"] for each in ("weight", "bias"))
        )
        torch.testing.assert_close(merged, made[0].backbone.get_submodule(name)(tokens))
        assert not torch.equal(weights_in(tmp_path)[f"{name}.weight"], before[f"{name}.weight"])


def test_checkpoints_load_in_the_engine_and_an_ablated_one_ignores_its_signal(clips, backbone, controller, tmp_path):
    clip, other = (read_clip(path) for path in list_clips(clips)[:2])
    swapped = {
        "rays": clip._replace(conditions=dataclasses.replace(clip.conditions, frames=other.conditions.frames)),
        "cloud": clip._replace(conditions=dataclasses.replace(clip.conditions, cameras=other.conditions.cameras)),
    }
    steered = take(clip, backbone, controller)
    assert steered.shape == clip.video.shape
    assert not np.array_equal(steered, take(clip, backbone, controller, control_strength=0))
    for signals, changed in swapped.items():
        train(Subject("controller", backbone, signals=signals), clips, tmp_path / signals, RECIPE, WHOLE_BATCH)
        assert not np.array_equal(take(changed, backbone, controller), steered)
        np.testing.assert_array_equal(*(take(each, backbone, tmp_path / signals) for each in (clip, changed)))


def assert_same_gradients(first, second):
    """By Adam's running means of them. Its steps would blow up the rounding in gradients that are next to zero."""
    means = [
        torch.cat(
            [
                each["exp_avg"].flatten()
                for _, each in sorted(torch.load(run / STATE, weights_only=True)["moments"]["state"].items())
            ]
        )
        for run in (first, second)
    ]
    assert (means[0] - means[1]).norm() < 1e-4 * means[0].norm()


def test_recomputing_and_adding_up_gradients_change_only_the_rounding(clips, backbone, controller, tmp_path):
    train(Subject("controller", backbone), clips, tmp_path, RECIPE, Machinery(at_once=1, recompute=True))
    assert_same_gradients(controller, tmp_path)


def test_two_sharded_processes_go_on_from_one_and_learn_the_same(clips, backbone, tmp_path):
    subject, recipe = Subject("controller", backbone), dataclasses.replace(RECIPE, decay=False)
    train(subject, clips, tmp_path / "alone", recipe, WHOLE_BATCH)
    train(subject, clips, tmp_path / "shared", dataclasses.replace(recipe, steps=2), WHOLE_BATCH)
    command = [*COMMAND, "train", "controller", clips, "--backbone", backbone, "-o", tmp_path / "shared", "--resume"]
    command += ["--steps=4", "--batch=2", "--rate=1e-3", "--warm-up=2", "--fsdp", "--recompute"]
    team = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    team |= {"MASTER_ADDR": "127.0.0.1", "SHOTWRIGHT_RENDEZVOUS": (tmp_path / "ranks").as_uri()}
    ranks = [subprocess.Popen(command, env=os.environ | team | {"RANK": at, "LOCAL_RANK": at}) for at in "01"]
    try:
        assert [rank.wait(300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    assert_same_gradients(tmp_path / "alone", tmp_path / "shared")
    torch.testing.assert_close(weights_in(tmp_path / "shared"), weights_in(tmp_path / "alone"), atol=1e-4, rtol=0)


def test_a_run_is_not_overwritten_changed_or_made_to_run_code(clips, backbone, controller, tmp_path):
    subject, out = Subject("controller", backbone), shutil.copytree(controller, tmp_path / "run")
    with pytest.raises(InputError, match="--resume"):
        train(subject, clips, out, RECIPE, WHOLE_BATCH)
    with pytest.raises(InputError, match="began with batch 2, not 4"):
        train(subject, clips, out, dataclasses.replace(RECIPE, batch=4), WHOLE_BATCH, resume=True)
    with pytest.raises(InputError, match="began with backbone"):
        train(
            Subject("controller", str(Path(backbone).with_name("untrained"))),
            clips,
            out,
            RECIPE,
            WHOLE_BATCH,
            resume=True,
        )

    class Touch:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (out / STATE).write_bytes(pickle.dumps(Touch(), protocol=2))
    with pytest.raises(InputError, match="training state"):
        train(subject, clips, out, RECIPE, WHOLE_BATCH, resume=True)
    assert not (tmp_path / "ran").exists()


def test_every_weight_has_a_gradient_even_with_no_tracks(clips, backbone):
    """Otherwise the devices would exchange different tensors."""
    paths, random = list_clips(clips), Fixed()
    trainee, random.integers = (
        make_trainee(Subject("motioncanvas", backbone), Path(backbone), paths, torch.float32),
        lambda stop: 0,
    )
    cache = LatentCache(paths, Path(backbone), torch.float32, trainee.parts())
    cache.fill([0], lambda: Encoders(load_networks(Path(backbone), torch.float32, True), torch.float32, CPU), print)
    trainee.get_ready(cache[0], recomputes=True)
    batch = trainee.batch([cache[0]], [random], CPU)
    trainee(batch["video"], torch.tensor([500.0]), batch).sum().backward()
    assert not batch["real"].any()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in trainee.parameters())


def test_an_epoch_shows_every_clip_in_batches_of_one_shape():
    shapes = "aaaaabbbc"
    order = Order(shapes, RECIPE)
    epochs = [[order.clips_at(6 * epoch + step).tolist() for step in range(6)] for epoch in range(2)]
    for batches in epochs:
        assert set(np.ravel(batches)) == set(range(len(shapes)))
        assert all(shapes[first] == shapes[second] for first, second in batches)
    assert epochs[0] != epochs[1]


def test_the_stand_in_vae_has_wans_shape_and_keeps_a_scene():
    video, vae = to_pixels(Scene.random(0, 0, camera=True, discs=False).clip(Size(96, 64), 9).video), StandInVae()
    latents = vae.encode(to_chunks(video))
    assert latents.shape == (1, 16, 3, 8, 12)
    assert (torch.cat(list(vae.decode(latents)), 2)[0] - video).abs().mean() < 0.25 * video.abs().mean()

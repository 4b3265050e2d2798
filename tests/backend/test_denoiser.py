"""These need nothing outside the checkout, and run on a GPU too where there is one."""

import json
import shutil
from functools import partial

import numpy as np
import pytest
import torch
from diffusers import UniPCMultistepScheduler, WanTransformer3DModel
from safetensors.torch import load_file, save_file

from shotwright_backend.engines.wan.controller import ControllerConfig, PCDController
from shotwright_backend.engines.wan.denoiser import CameraControl, Prompt
from shotwright_backend.engines.wan.rays import normalised_poses, pluecker_rays
from shotwright_backend.engines.wan.sampler import make_scheduler, sample
from shotwright_backend.engines.wan.weights import load_controller
from shotwright_protocol.quality import plan_steps
from shotwright_protocol.tasks import Settings
from shotwright_stage.cameras import Cameras, first_model_camera, rotation
from shotwright_stage.conform import Size
from shotwright_stage.errors import InputError
from tests.backend.tensors import guided, job_for, load_denoiser, relative_error

CPU = torch.device("cpu")


def prepared(data, device, dtype=torch.float32, prompts=1):
    given = {
        name: torch.tensor(array, device=device) for name, array in np.load(data / "forward_camera_only.npz").items()
    }
    denoiser = load_denoiser(data / "Wan2.1-I2V-tiny", load_controller(str(data / "Uni3C-tiny")), dtype, device)
    job = job_for(
        denoiser,
        [
            Prompt(given["encoder_hidden_states"] * (1 - at), given["encoder_hidden_states_image"])
            for at in range(prompts)
        ],
        given["hidden_states"][:, 16:],
        CameraControl(given["render_latent"], given["render_mask"], given["camera_embedding"]),
    )
    return denoiser, job, given["hidden_states"][:, :16], given


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.03)])
@pytest.mark.parametrize(("strength", "expected"), [(1, "output"), (0, "output_without_controller")])
def test_forward_matches_the_vectors(data, device, dtype, tolerance, strength, expected):
    denoiser, job, latents, given = prepared(data, device, dtype)
    assert relative_error(denoiser(job, latents, given["timestep"], guided(strength))[0], given[expected]) < tolerance


def test_strength_scales_the_residuals(data, device):
    denoiser, job, latents, given = prepared(data, device)
    halved = denoiser(job, latents, given["timestep"], guided(0.5))[0]
    for parameter in denoiser.controller.controlnet.proj_out.parameters():
        parameter *= 0.5
    assert relative_error(halved, denoiser(job, latents, given["timestep"], guided(1))[0]) < 1e-5


def test_the_controller_runs_once_a_step_within_its_range_and_constants_never(data, device):
    denoiser, job, latents, _ = prepared(data, device, prompts=2)
    calls = []
    block, controller = denoiser.backbone.blocks[0], denoiser.controller
    watched = {
        "control": controller,
        "pass": block,
        "keys": block.attn2.to_k,
        "rays": controller.controlnet_mask_embedding,
    }
    for name, module in watched.items():
        module.register_forward_hook(lambda *unused, name=name: calls.append(name))
    scheduler = make_scheduler(UniPCMultistepScheduler.load_config(data / "Wan2.1-I2V-tiny/scheduler"), 4)
    steps = plan_steps(Settings(steps=4, control_start=0.25, control_end=0.75), people=False)
    list(sample(partial(denoiser, job), scheduler, steps, 5, latents))
    assert calls == ["pass", "pass", *["control", "pass", "pass"] * 2, "pass", "pass"]


@pytest.mark.parametrize("shift", [3, 5])
@pytest.mark.parametrize("steps", [4, 40])
def test_schedules_match_the_vectors(data, shift, steps):
    expected = json.loads((data / "schedules.json").read_text())[f"shift{shift}_steps{steps}"]
    config = UniPCMultistepScheduler.load_config(data / "Wan2.1-I2V-tiny/scheduler")
    scheduler = make_scheduler(config | {"flow_shift": shift}, steps)
    assert scheduler.timesteps.tolist() == expected["timesteps"]
    np.testing.assert_allclose(scheduler.sigmas, expected["sigmas"], atol=1e-6, rtol=0)


@pytest.mark.parametrize(
    "case",
    ["moving", "moving_zoom", "static", "orbit", "pan_in_place", "outlier", "moving_other_world", "static_other_world"],
)
def test_rays_match_the_vectors(data, device, case):
    vectors = np.load(data / "pluecker.npz")
    expected = vectors[f"{case}.embedding"]
    cameras = Cameras.checked(vectors[f"{case}.K"], vectors[f"{case}.w2c"])
    rays = pluecker_rays(cameras, Size(expected.shape[4], expected.shape[3]), device)
    np.testing.assert_allclose(rays.cpu(), expected, atol=1e-3 if case == "outlier" else 1e-4, rtol=0)


def test_a_wide_orbit_stored_as_float32_has_no_moments():
    w2c = np.array([first_model_camera(300) @ rotation((0, 1, 0), angle) for angle in np.linspace(0, 1, 9)])
    assert np.abs(normalised_poses(w2c.astype(np.float32).astype(np.float64))[:, :3, 3]).max() < 1e-3


@pytest.mark.parametrize("name", ["uni3c_controller", "wan_i2v_14b_transformer"])
def test_full_size_models_match_the_manifests(data, name):
    manifest = json.loads((data / f"manifests/{name}.json").read_text())
    with torch.device("meta"):
        if name == "uni3c_controller":
            model = PCDController(ControllerConfig(**manifest["config"]["controlnet_cfg"]))
        else:
            model = WanTransformer3DModel(**manifest["config"])
    assert {key: list(tensor.shape) for key, tensor in model.state_dict().items()} == manifest["shapes"]


def damaged(tensors, fault):
    name = next(key for key in tensors if "to_q.weight" in key)
    if fault == "lacks":
        del tensors[name]
    elif fault == "wrong shape":
        tensors[name] = tensors[name][:-1].clone()
    else:
        tensors["add_conv_in.weight"] = torch.zeros(1)
    return tensors


@pytest.mark.parametrize("fault", ["lacks", "wrong shape", "unknown"])
def test_a_damaged_controller_is_refused(data, tmp_path, fault):
    shutil.copy(data / "Uni3C-tiny/config.json", tmp_path)
    torch.save(damaged(torch.load(data / "Uni3C-tiny/controlnet.pth"), fault), tmp_path / "controlnet.pth")
    with pytest.raises(InputError, match=f"{fault}.* 1 tensor"):
        load_controller(str(tmp_path))


@pytest.mark.parametrize(
    ("fault", "sharded"),
    [("lacks", True), ("wrong shape", True), ("lacks", False), ("wrong shape", False), ("unknown", False)],
)
def test_a_damaged_backbone_is_refused(data, tmp_path, fault, sharded):
    folder = shutil.copytree(data / "Wan2.1-I2V-tiny/transformer", tmp_path / "transformer")
    shards = sorted(folder.glob("*.safetensors"))
    if sharded:
        save_file(damaged(load_file(shards[0]), fault), shards[0])
    else:
        tensors = {key: tensor for shard in shards for key, tensor in load_file(shard).items()}
        save_file(damaged(tensors, fault), folder / "diffusion_pytorch_model.safetensors")
        next(folder.glob("*.index.json")).unlink()
    with pytest.raises(InputError, match=f"{fault}.* 1 tensor"):
        load_denoiser(tmp_path, load_controller(str(data / "Uni3C-tiny")), torch.float32, CPU)


def test_a_controller_for_another_backbone_is_refused(data):
    wider = PCDController(ControllerConfig(128, 128, 48, 80, 3, 2, 7, 16))
    with pytest.raises(InputError, match="belong together"):
        load_denoiser(data / "Wan2.1-I2V-tiny", wider, torch.float32, CPU)


def test_a_checkpoint_cannot_run_code(data, tmp_path):
    class Payload:
        def __reduce__(self):
            return shutil.copy, (__file__, str(tmp_path / "ran"))

    shutil.copy(data / "Uni3C-tiny/config.json", tmp_path)
    torch.save({"weight": Payload()}, tmp_path / "controlnet.pth")
    with pytest.raises(InputError, match="cannot be loaded"):
        load_controller(str(tmp_path))
    assert not (tmp_path / "ran").exists()

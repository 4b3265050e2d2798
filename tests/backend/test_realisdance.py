"""Like test_denoiser.py, these need nothing outside the checkout and run on a GPU too."""

import json

import numpy as np
import pytest
import torch
from diffusers import WanTransformer3DModel

from shotwright_backend.engines.wan.attention import Positions
from shotwright_backend.engines.wan.denoiser import CameraControl, Prompt
from shotwright_backend.engines.wan.latents import to_patches
from shotwright_backend.engines.wan.realisdance import RealisDanceTransformer
from shotwright_backend.engines.wan.weights import assemble, load_controller
from shotwright_stage.errors import InputError
from tests.backend.tensors import guided, job_for, load_denoiser, relative_error


@pytest.fixture
def given(data, device):
    return {name: torch.tensor(array, device=device) for name, array in np.load(data / "forward_unified.npz").items()}


def camera_of(given):
    return CameraControl(given["render_latent"], given["render_mask"], given["camera_embedding"])


@pytest.mark.parametrize(
    ("expected", "dtype", "tolerance"),
    [
        ("output", torch.float32, 1e-4),
        ("output", torch.bfloat16, 0.03),
        ("output_shift_f_flipped", torch.float32, 1e-4),
        ("output_without_controller", torch.float32, 1e-4),
    ],
)
def test_forward_matches_the_vectors(data, given, expected, dtype, tolerance):
    controller = None if "without" in expected else load_controller(str(data / "Uni3C-tiny"))
    denoiser = load_denoiser(data / "RealisDance-DiT-tiny", controller, dtype, given["timestep"].device, people=True)
    if "flipped" in expected:
        denoiser.backbone.register_to_config(shift_f=True)
    prompt = Prompt(given["encoder_hidden_states"], given["encoder_hidden_states_image"], given["attn_cond"])
    job = job_for(denoiser, [prompt, prompt], given["hidden_states"][:, 16:], camera_of(given), given["add_cond"])
    for velocity in denoiser(job, given["hidden_states"][:, :16], given["timestep"], guided(1)):
        assert relative_error(velocity, given[expected]) < tolerance


def test_the_full_size_model_matches_the_manifest(data):
    manifest = json.loads((data / "manifests/realisdance_dit_transformer.json").read_text())
    with torch.device("meta"):
        model = RealisDanceTransformer(**manifest["config"])
    assert {key: list(tensor.shape) for key, tensor in model.state_dict().items()} == manifest["shapes"]


@pytest.mark.parametrize(
    ("name", "people", "cause"),
    [("Wan2.1-I2V-tiny", True, "cannot follow"), ("RealisDance-DiT-tiny", False, "has none")],
)
def test_a_backbone_that_does_not_suit_the_shot_is_refused(data, name, people, cause):
    with pytest.raises(InputError, match=cause):
        load_denoiser(data / name, None, torch.float32, torch.device("cpu"), people)


def test_a_text_to_video_backbone_is_stock_wan_plus_the_residuals_for_a_zero_mask(data, given):
    on, latents, text = given["timestep"].device, given["hidden_states"][:, :16], given["encoder_hidden_states"]
    config = WanTransformer3DModel.load_config(data / "Wan2.1-I2V-tiny/transformer")
    torch.manual_seed(0)
    backbone = WanTransformer3DModel.from_config(
        config | {"in_channels": 16, "image_dim": None, "added_kv_proj_dim": None}
    )
    backbone, controller = backbone.to(on), load_controller(str(data / "Uni3C-tiny")).to(on)
    time = backbone.condition_embedder(given["timestep"], text)[0]
    hints, positions = (
        controller.prepare(torch.zeros_like(latents[:, :4]), *camera_of(given)),
        Positions.of(controller.rope(latents)),
    )
    states = controller(controller.controlnet.controlnet_blocks, to_patches(latents), time, hints, positions)
    hooks = [
        backbone.blocks[at].register_forward_hook(
            lambda block, inputs, out, at=at: out + controller.residual(at, states[at])
        )
        for at in range(len(states))
    ]
    expected = backbone(latents, given["timestep"], text).sample
    for hook in hooks:
        hook.remove()
    denoiser = assemble(backbone, controller, on)
    job = job_for(denoiser, [Prompt(text)], latents[:, :0], camera_of(given))
    steered, free = (denoiser(job, latents, given["timestep"], guided(strength))[0] for strength in (1, 0))
    assert relative_error(steered, expected) < 1e-5 < 0.01 < relative_error(free, expected)

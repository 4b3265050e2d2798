"""Compiling, memory plans, the streamed VAE and the lossy settings. These need nothing outside the checkout either."""

from functools import partial

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from shotwright_backend.engines.wan import memory, original_layout
from shotwright_backend.engines.wan.denoiser import CameraControl, Prompt
from shotwright_backend.engines.wan.sampler import make_scheduler, sample
from shotwright_backend.engines.wan.vae import Vae
from shotwright_backend.engines.wan.weights import load_controller
from shotwright_backend.hardware import MEMORY_VARIABLE
from shotwright_protocol.quality import plan_steps
from shotwright_protocol.tasks import Lora, Settings
from shotwright_stage.errors import InputError
from tests.backend.tensors import guided, job_for, load_denoiser, relative_error


class Case:
    def __init__(self, data, device, people=False, dtype=torch.float32, **options):
        vectors = np.load(data / f"forward_{'unified' if people else 'camera_only'}.npz")
        self.given = {name: torch.tensor(array, device=device) for name, array in vectors.items()}
        folder = data / ("RealisDance-DiT-tiny" if people else "Wan2.1-I2V-tiny")
        self.denoiser = load_denoiser(
            folder, load_controller(str(data / "Uni3C-tiny")), dtype, device, people, **options
        )
        self.latents = self.given["hidden_states"][:, :16]

    def job(self, steps=()):
        given = self.given
        prompt = Prompt(given["encoder_hidden_states"], given["encoder_hidden_states_image"], given.get("attn_cond"))
        camera = CameraControl(given["render_latent"], given["render_mask"], given["camera_embedding"])
        prompts = [prompt, prompt._replace(text=0 * prompt.text)]
        return job_for(self.denoiser, prompts, given["hidden_states"][:, 16:], camera, given.get("add_cond"), steps)

    def velocity(self):
        return self.denoiser(self.job(), self.latents, self.given["timestep"], guided())[0]

    def error(self):
        return relative_error(self.velocity(), self.given["output"])

    def sampled(self, settings):
        steps = plan_steps(settings, people=False)
        scheduler = make_scheduler(original_layout.SCHEDULE, len(steps))
        return list(sample(partial(self.denoiser, self.job(steps)), scheduler, steps, 5, self.latents))[-1].latents


@pytest.mark.parametrize("people", [False, True])
@pytest.mark.parametrize("kept", [(0, 0), (1, 1), (3, 2)])
def test_every_memory_plan_matches_the_vectors(data, device, monkeypatch, people, kept):
    case = Case(data, device, people)
    for plan in (kept, (4, 2), kept):
        monkeypatch.setattr(memory, "plan_blocks", lambda *unused, plan=plan: memory.Plan(*plan))
        case.denoiser.make_room(1000, 2)
        assert case.error() < 1e-4
        assert sum(block.ffn.net[2].weight.numel() > 0 for block in case.denoiser.backbone.blocks) == plan[0]


def test_no_more_than_two_streamed_blocks_are_ever_on_the_card(data, device, monkeypatch):
    monkeypatch.setenv(MEMORY_VARIABLE, "0.0001")
    case, seen = Case(data, device), []
    blocks = case.denoiser.backbone.blocks
    assert case.denoiser.blocks.resident == 0 == sum(case.denoiser.make_room(1000, 2))
    for block in blocks:
        block.register_forward_hook(
            lambda *unused: seen.append(sum(each.scale_shift_table.numel() > 0 for each in blocks))
        )
    assert case.error() < 1e-4
    assert 1 <= max(seen) <= 2


@pytest.mark.parametrize(("room", "plan"), [(31, (40, 20)), (29, (36, 20)), (3.5, (0, 20)), (2, (0, 6)), (-5, (0, 0))])
def test_the_plan_keeps_what_fits(room, plan):
    assert memory.plan_blocks(room * 1000, (40, 700), (20, 100)) == plan


@pytest.mark.parametrize(("dtype", "fp8", "tolerance"), [(torch.float32, False, 1e-4), (torch.bfloat16, True, 0.1)])
def test_compiled_blocks_have_no_graph_break_and_one_graph_for_each_network(
    data, device, monkeypatch, dtype, fp8, tolerance
):
    torch.compiler.reset()
    graphs = []

    def counting(graph, inputs):
        graphs.append(graph)
        return torch._inductor.compile(graph, inputs) if device.type == "cuda" and fp8 else graph

    case = Case(data, device, people=True, dtype=dtype, fp8=fp8)
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=counting))
    case.denoiser.compile()
    monkeypatch.setattr(memory, "plan_blocks", lambda *unused: memory.Plan(2, 1))
    assert case.error() < tolerance
    case.denoiser.make_room(1000, 2)
    assert case.error() < tolerance
    assert len(graphs) == 2


def test_fp8_is_near_exact_and_takes_half_the_room(data, device):
    plain, rounded = (Case(data, device, dtype=torch.bfloat16, fp8=fp8) for fp8 in (False, True))
    assert plain.error() < rounded.error() < 0.1
    assert rounded.denoiser.blocks.block_bytes < 0.75 * plain.denoiser.blocks.block_bytes


def test_a_reused_step_runs_no_block_and_adds_the_control_once(data, device):
    case, reused = Case(data, device), guided()._replace(reused=True)
    job = case.job([guided(), reused])
    first = case.denoiser(job, case.latents, case.given["timestep"], guided())
    for block in case.denoiser.backbone.blocks:
        block.register_forward_hook(lambda *unused: pytest.fail("A block ran."))
    for velocity, again in zip(first, case.denoiser(job, case.latents, case.given["timestep"], reused), strict=True):
        assert relative_error(again, velocity) < 1e-5


@pytest.mark.parametrize("count", [1, 4, 19, 20, 40, 50])
def test_the_plans(count):
    exact, fast, draft = (plan_steps(Settings(steps=count, quality=name), False) for name in ("exact", "fast", "draft"))
    assert exact == [guided()] * count
    assert draft == [guided()._replace(guided=False)] * 4
    assert (len(fast), fast[0], fast[-1].reused) == (count, guided(), False)
    assert any(step.reused for step in fast) == (count >= 20)
    if count == 40:
        assert sum(1 + step.guided for step in fast if not step.reused) <= 28


def test_a_draft_takes_euler_steps_at_the_distilled_levels():
    scheduler = make_scheduler({}, 4, is_draft=True)
    np.testing.assert_allclose(scheduler.timesteps, [1000, 937.5, 833.333, 625], atol=1e-3)
    steps = plan_steps(Settings(quality="draft"), False)
    *_, last = sample(lambda latents, timestep, step: [timestep / 1000], scheduler, steps, 5, torch.zeros(1))
    assert last.latents.item() == pytest.approx(
        -(0.0625 + 0.104167 * 0.9375 + 0.208333 * 0.833333 + 0.625**2), abs=1e-5
    )


@pytest.mark.parametrize(
    "names",
    [
        (
            "diffusion_model.blocks.1.self_attn.o.{}.weight",
            "lora_down",
            "lora_up",
            "diffusion_model.blocks.1.norm3.diff",
        ),
        ("lora_unet_blocks_1_self_attn_o.{}.weight", "lora_down", "lora_up", "lora_unet_blocks_1_norm3.diff"),
        ("transformer.blocks.1.attn1.to_out.0.{}.weight", "lora_A", "lora_B", "transformer.blocks.1.norm2.diff"),
    ],
)
def test_a_lora_is_merged_whole(data, device, tmp_path, names):
    layer, down_name, up_name, norm = names
    up, down, change = torch.randn(64, 4), torch.randn(4, 64), torch.randn(64)
    tensors = {layer.format(up_name): up, layer.format(down_name): down, norm: change}
    save_file(tensors | {layer.replace("{}.weight", "alpha"): torch.tensor(2.0)}, path := tmp_path / "a.safetensors")
    plain = Case(data, device).denoiser.backbone.state_dict()
    merged = Case(data, device, loras=[Lora(str(path), 0.5)]).denoiser.backbone.state_dict()
    changes = {name: (merged[name] - plain[name]).cpu() for name in plain if not torch.equal(merged[name], plain[name])}
    expected = {"blocks.1.attn1.to_out.0.weight": 0.25 * up @ down, "blocks.1.norm2.weight": 0.5 * change}
    torch.testing.assert_close(changes, expected)

    for fault, damage in (("unknown", {"vace.0.diff": torch.ones(1)}), ("wrong shape", {norm: torch.ones(5)})):
        save_file(tensors | damage, path)
        with pytest.raises(InputError, match=fault):
            Case(data, device, loras=[Lora(str(path))])


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.06)])
def test_the_streamed_vae_is_diffusers(data, device, dtype, tolerance):
    stock = original_layout.load_vae(data / "Wan-Move-tiny").to(device)
    ours = Vae(original_layout.load_vae(data / "Wan-Move-tiny"), dtype, device, compiled=False)
    mean, deviation = (
        torch.tensor(stock.config[f"latents_{name}"], device=device).view(-1, 1, 1, 1) for name in ("mean", "std")
    )
    video = (torch.rand(2, 3, 13, 16, 32, generator=torch.Generator().manual_seed(0)) * 2 - 1).to(device)
    latents = stock.encode(video).latent_dist.mode()
    assert relative_error(ours.encode(video.split([1, 4, 4, 4], 2)), (latents - mean) / deviation) < tolerance
    assert (
        relative_error(torch.cat(list(ours.decode((latents - mean) / deviation)), 2), stock.decode(latents).sample)
        < tolerance
    )
    before_grey = stock.encode(torch.nn.functional.pad(video[:, :, :1], (0, 0, 0, 0, 0, 80))).latent_dist.mode()
    assert relative_error(ours.encode_before_grey(video[:, :, :1], 81), (before_grey - mean) / deviation) < tolerance

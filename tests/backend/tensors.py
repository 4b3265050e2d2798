import torch

from shotwright_backend.engines.wan.denoiser import Controls
from shotwright_backend.engines.wan.weights import assemble, load_backbone
from shotwright_protocol.quality import Step


def relative_error(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


def load_denoiser(folder, controller, dtype, device, people=False, **options):
    return assemble(load_backbone(folder, dtype, people), controller, torch.device(device), **options)


def job_for(denoiser, prompts, image_condition, camera, pose=None, steps=()):
    hints = denoiser.hints(image_condition, camera) if denoiser.controller else None
    return denoiser.prepare(prompts, Controls(image_condition, hints, pose), steps)


def guided(strength=1):
    return Step(True, strength, False)

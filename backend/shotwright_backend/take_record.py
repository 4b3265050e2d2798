"""How a take was made, for its file's metadata. The prompt and the server's paths stay out: it gets passed on."""

import json
from pathlib import PurePath

from shotwright_protocol.quality import lossy_settings
from shotwright_protocol.tasks import Settings

from .engines import Models


def record_of(settings: Settings, models: Models | None) -> str:
    steering = [model for model in models.all() if model.files] if models else []
    return json.dumps(
        {
            "quality": settings.quality,
            "lossy": lossy_settings(settings, models.camera_control if models else settings.camera_control),
            "seed": settings.seed,
            "models": [PurePath(model.name).name for model in steering],
            "loras": {PurePath(lora.name).name: lora.strength for lora in settings.loras},
        }
    )

"""The published models that are used by default."""

from typing import NamedTuple


class Model(NamedTuple):
    name: str
    use: str
    licence: str


WAN = Model("Wan-AI/Wan2.1-I2V-14B-720P-Diffusers", "the backbone for shots with no people", "Apache-2.0")
REALISDANCE = Model("theFoxofSky/RealisDance-DiT", "the backbone for shots with people", "see its page")
WAN_MOVE = Model("Ruihang/Wan-Move-14B-480P", "the backbone for shots with objects, drags or a clip", "Apache-2.0")
CONTROLLER = Model("ewrfcas/Uni3C", "camera control", "see its page")
DRAFT_LORA = Model(
    "lightx2v/Wan2.1-Distill-Loras/wan2.1_i2v_lora_rank64_lightx2v_4step.safetensors", "drafts", "see its page"
)
DEPTH_PRO = Model("apple/DepthPro-hf", "depth and focal length, on a GPU", "research only")
ZOEDEPTH = Model("Intel/zoedepth-nyu-kitti", "depth, on a CPU", "MIT")
DETECTOR = Model("facebook/detr-resnet-50", "finding people, and what else may move", "Apache-2.0")
SEGMENTER = Model("facebook/sam2.1-hiera-tiny", "outlines of people and objects", "Apache-2.0")
KEYPOINTS = Model("usyd-community/vitpose-plus-base", "people's keypoints", "Apache-2.0")

MODELS = (WAN, REALISDANCE, WAN_MOVE, CONTROLLER, DRAFT_LORA, DEPTH_PRO, ZOEDEPTH, DETECTOR, SEGMENTER, KEYPOINTS)

"""The people in a photo: a box for each from DETR, an outline from SAM 2, and keypoints from ViTPose++."""

import json

import numpy as np
import torch
from torch.nn.functional import interpolate
from transformers import (
    DetrConfig,
    DetrForObjectDetection,
    DetrImageProcessorPil,
    ResNetConfig,
    Sam2Model,
    VitPoseForPoseEstimation,
    VitPoseImageProcessorPil,
)

from ..checkpoints import load_strictly, loading, locate
from ..hardware import device
from ..models import DETECTOR, KEYPOINTS, SEGMENTER

_FILES = ["*.json", "*.safetensors"]
_MIN_SCORE, _MAX_PEOPLE = 0.8, 8
_MIN_HEIGHT = 0.1  # of the photo's. Anything smaller is as likely a blur, and too small to animate.
# DETR's ResNet is published under timm's names, and timm needs torchvision. transformers has the same network.
_TO_TRANSFORMERS_RESNET = {
    r"model\.conv1\.": "model.embedder.embedder.convolution.",
    r"model\.bn1\.": "model.embedder.embedder.normalization.",
    **{
        rf"model\.layer{stage + 1}\.(\d+)\.{old}\.": rf"model.encoder.stages.{stage}.layers.\1.{new}."
        for stage in range(4)
        for old, new in (
            *((f"conv{at + 1}", f"layer.{at}.convolution") for at in range(3)),
            *((f"bn{at + 1}", f"layer.{at}.normalization") for at in range(3)),
            (r"downsample\.0", "shortcut.convolution"),
            (r"downsample\.1", "shortcut.normalization"),
        )
    },
}


class Detector:
    def __init__(self) -> None:
        folder = locate(DETECTOR.name, _FILES)
        with loading(folder):
            stored = json.loads((folder / "config.json").read_bytes())
            config = DetrConfig(**stored | {"backbone_config": ResNetConfig(out_features=["stage4"])})
            self._processor = DetrImageProcessorPil.from_pretrained(folder)
        self._model = load_strictly(
            DetrForObjectDetection,
            folder,
            torch.float32,
            ("num_batches",),
            config=config,
            key_mapping=_TO_TRANSFORMERS_RESNET,
        ).to(device())

    @torch.inference_mode()
    def __call__(self, photo: np.ndarray) -> np.ndarray:
        """[N,4]: left, top, right and bottom, largest first."""
        pixels = self._processor(photo, return_tensors="pt", input_data_format="channels_last").pixel_values
        seen = self._model(pixels.to(self._model.device))
        (found,) = self._processor.post_process_object_detection(seen, _MIN_SCORE, [photo.shape[:2]])
        boxes = found["boxes"][found["labels"] == self._model.config.label2id["person"]].cpu().numpy()
        boxes = boxes[boxes[:, 3] - boxes[:, 1] > _MIN_HEIGHT * len(photo)]
        return boxes[np.argsort(-(boxes[:, 2:] - boxes[:, :2]).prod(axis=1))[:_MAX_PEOPLE]]


class Segmenter:
    """transformers' processor for SAM 2 needs torchvision, so its few steps are here."""

    def __init__(self) -> None:
        folder = locate(SEGMENTER.name, _FILES)
        video_parts = ("memory", "object_pointer", "mask_downsample", "occlusion", "temporal")
        self._model = load_strictly(Sam2Model, folder, torch.float32, video_parts).to(device())
        with loading(folder / "preprocessor_config.json"):
            stored = json.loads((folder / "preprocessor_config.json").read_bytes())
            self._size = stored["size"]["height"], stored["size"]["width"]
            self._mean, self._deviation = (torch.tensor(stored[key]) for key in ("image_mean", "image_std"))

    @torch.inference_mode()
    def __call__(self, photo: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """[H,W] uint8: for each pixel, the number of the box whose content it belongs to, from 1, or else 0."""
        pixels = ((torch.tensor(photo) / 255 - self._mean) / self._deviation).permute(2, 0, 1)[None]
        pixels = interpolate(pixels, self._size, mode="bilinear", antialias=True).to(device())
        corners = torch.tensor(boxes * np.tile(np.divide(self._size, photo.shape[:2])[::-1], 2)).float().to(device())
        logits = self._model(pixels, input_boxes=corners[None], multimask_output=False).pred_masks[:, :, 0]
        surest, labels = interpolate(logits, photo.shape[:2], mode="bilinear")[0].max(dim=0)
        return ((labels + 1) * (surest > 0)).to(torch.uint8).cpu().numpy()


class KeypointFinder:
    def __init__(self, name: str = KEYPOINTS.name) -> None:
        folder = locate(name, _FILES)
        self._model = load_strictly(VitPoseForPoseEstimation, folder, torch.float32).to(device())
        with loading(folder):
            self._processor = VitPoseImageProcessorPil.from_pretrained(folder)

    @torch.inference_mode()
    def __call__(self, photo: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """[N,17,3]: x, y and confidence."""
        coco_boxes = [np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).tolist()]
        pixels = self._processor(photo, coco_boxes, return_tensors="pt", input_data_format="channels_last").pixel_values
        coco_expert = torch.zeros(len(pixels), dtype=torch.long, device=device())
        seen = self._model(pixels.to(device()), dataset_index=coco_expert)
        (people,) = self._processor.post_process_pose_estimation(seen, coco_boxes)
        # Its pixel centres are on whole numbers.
        return np.array([np.column_stack([each["keypoints"] + 0.5, each["scores"]]) for each in people], np.float32)

"""python -m bench.loading: the host memory that loading takes, beside the size of the weights. Linux only."""

import multiprocessing
import tempfile
import threading
import time
from pathlib import Path

import psutil
import torch

from shotwright_backend.engines.wan.weights import assemble, load_backbone

from . import networks


def main() -> None:
    shape = networks.SHAPES["full"]._replace(
        backbone={"num_attention_heads": 12, "added_kv_proj_dim": 1536, "ffn_dim": 4096}
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        networks.backbone(shape, torch.float32).save_pretrained(f"{folder}/transformer", max_shard_size="400MB")
        for fp8 in (False, True):
            peak, weights = pool.apply(load, (Path(folder), fp8))
            print(f"FP8 {fp8}: {peak / 1e9:.2f} GB at most, {peak / weights:.2f} times the weights in bfloat16")


def load(folder: Path, fp8: bool) -> tuple[int, int]:
    """Pages that only mirror a file do not count: the system takes them back at need."""

    def own_bytes() -> int:
        used = psutil.Process().memory_info()
        return used.rss - used.shared

    def watch() -> None:
        while True:
            seen.append(own_bytes())
            time.sleep(0.002)

    seen = [own_bytes()]
    threading.Thread(target=watch, daemon=True).start()
    backbone = load_backbone(folder, torch.bfloat16)
    weights = sum(parameter.nbytes for parameter in backbone.parameters())
    assemble(backbone, None, torch.device("cpu"), fp8=fp8)
    return max(seen) - seen[0], weights


if __name__ == "__main__":
    main()

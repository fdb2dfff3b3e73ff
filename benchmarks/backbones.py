"""Features of images from frozen pretrained networks, cached in the user's cache folder.

The weights come from the Hugging Face Hub. The two forward passes are written out here, so that
nothing but PyTorch has to match the installed PyTorch.
"""

import hashlib
import math
import os
import sys
from pathlib import Path

import numpy as np

from harness import Unavailable

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pufast"
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def resnet18(weights, x):
    """The 512 pooled channels of the last stage."""
    from torch.nn import functional as F

    def convolve(x, conv, norm, stride=1):
        kernel = weights[f"{conv}.weight"]
        x = F.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(weights[f"{norm}.{part}"] for part in parts))

    x = F.max_pool2d(convolve(x, "conv1", "bn1", 2).relu_(), 3, 2, 1)
    for at in (f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)):
        halves = f"{at}.downsample.0.weight" in weights
        inner = convolve(x, f"{at}.conv1", f"{at}.bn1", 1 + halves).relu_()
        skip = convolve(x, f"{at}.downsample.0", f"{at}.downsample.1", 2) if halves else x
        x = convolve(inner, f"{at}.conv2", f"{at}.bn2").add_(skip).relu_()
    return x.mean((2, 3))


def dinov2_small(weights, x):
    """The 384 channels of the class token."""
    import torch
    from torch.nn import functional as F

    def pair(name):
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def norm(x, name):
        return F.layer_norm(x, x.shape[-1:], *pair(name), eps=1e-6)

    patches = F.conv2d(x, *pair("embeddings.patch_embeddings.projection"), stride=14)
    positions = weights["embeddings.position_embeddings"]
    grid = positions[:, 1:].mT.unflatten(2, (math.isqrt(positions.shape[1] - 1), -1))
    patches = patches + F.interpolate(grid, patches.shape[2:], mode="bicubic")
    token = (weights["embeddings.cls_token"] + positions[:, :1]).expand(len(x), -1, -1)
    x = torch.cat([token, patches.flatten(2).mT], 1)
    for at in (f"encoder.layer.{layer}" for layer in range(12)):
        normed = norm(x, f"{at}.norm1")
        heads = (
            F.linear(normed, *pair(f"{at}.attention.attention.{part}")).unflatten(2, (6, -1))
            for part in ("query", "key", "value")
        )
        mixed = F.scaled_dot_product_attention(*(head.transpose(1, 2) for head in heads))
        mixed = F.linear(mixed.transpose(1, 2).flatten(2), *pair(f"{at}.attention.output.dense"))
        x = x + weights[f"{at}.layer_scale1.lambda1"] * mixed
        hidden = F.gelu(F.linear(norm(x, f"{at}.norm2"), *pair(f"{at}.mlp.fc1")))
        x = x + weights[f"{at}.layer_scale2.lambda1"] * F.linear(hidden, *pair(f"{at}.mlp.fc2"))
    return norm(x[:, 0], "layernorm")


MODELS = {"timm/resnet18.a1_in1k": resnet18, "facebook/dinov2-small": dinov2_small}


def extract(model, images, side):
    """The features of uint8 images of shape (n, height, width, 3), resized to ``side`` pixels."""
    import torch
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    try:
        weights = load_file(hf_hub_download(model, "model.safetensors"))
    except OSError as error:
        raise Unavailable(f"needs to download `{model}`") from error
    mean, std = (torch.tensor(values)[:, None, None] for values in (MEAN, STD))
    blocks = []
    with torch.inference_mode():
        for block in torch.from_numpy(images).permute(0, 3, 1, 2).split(25):
            block = torch.nn.functional.interpolate(block / 255, (side, side), mode="bicubic")
            block = (block.clamp(0, 1) - mean) / std
            blocks.append(MODELS[model](weights, block.to(memory_format=torch.channels_last)))
    return torch.cat(blocks).numpy()


def features(model, images, side):
    """`extract`, computed once for these images."""
    digest = hashlib.sha256(images.tobytes()).hexdigest()[:16]
    path = CACHE / f"{model.replace('/', '--')}-{side}-{digest}.npy"
    if not path.exists():
        print(f"  extracting features to {path}", file=sys.stderr)
        values = extract(model, images, side)
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.npy")
        np.save(partial, values)
        partial.replace(path)
    return np.load(path)

"""Writes tiny random UNets in each format, with what PyTorch predicts. Run it through `cargo xtask fixtures`."""

import json
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers import DDIMScheduler, DDPMPipeline, DDPMScheduler, UNet2DModel

TIMESTEPS = [0, 137, 999]


def random_unet(**config: Any) -> UNet2DModel:
    """Every weight is random, the norms' too, and exact in half precision."""
    unet = UNet2DModel(**config).eval()
    for weight in unet.parameters():
        weight.copy_((weight + 0.05 * torch.randn_like(weight)).half())
    return unet


def record(unet: UNet2DModel, shape: tuple[int, ...], scheduler: Any, stem: Path) -> None:
    """Saves a dataset of the right shape, inputs, and the noise that the network implies at each timestep."""
    x, noises = torch.randn(3, *shape), []
    for timestep in TIMESTEPS:
        output, alpha_bar = unet(x, timestep).sample, scheduler.alphas_cumprod[timestep]
        velocity = scheduler.config.prediction_type == "v_prediction"
        noises.append(alpha_bar.sqrt() * output + (1 - alpha_bar).sqrt() * x if velocity else output)
    np.save(f"{stem}_data.npy", np.zeros((1, *shape), np.uint8))
    np.save(f"{stem}_x.npy", x)
    np.save(f"{stem}_noise.npy", np.array(noises))


def pipeline(folder: Path) -> None:
    unet = random_unet(
        sample_size=(8, 12),
        block_out_channels=(8, 12, 16),
        down_block_types=("AttnDownBlock2D", "DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("UpBlock2D", "AttnUpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        norm_num_groups=4,
        attn_norm_num_groups=2,
        attention_head_dim=5,
        mid_block_scale_factor=1.5,
        center_input_sample=True,
        time_embedding_dim=10,
    )
    scheduler = DDIMScheduler(beta_schedule="squaredcos_cap_v2", prediction_type="v_prediction")
    record(unet, (3, 8, 12), scheduler, folder)
    DDPMPipeline(unet.half(), scheduler).save_pretrained(folder)


def old_bare_model(folder: Path) -> None:
    """With the settings and tensor names of google/ddpm-cifar10-32, pickled, and with no scheduler."""
    unet = random_unet(
        sample_size=8,
        in_channels=1,
        out_channels=1,
        block_out_channels=(8, 8),
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
        norm_num_groups=2,
        attention_head_dim=None,
        downsample_padding=0,
        flip_sin_to_cos=False,
        freq_shift=1,
        norm_eps=1e-6,
    )
    record(unet, (1, 8, 8), DDPMScheduler(), folder)
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(dict(sorted(json.loads(unet.to_json_string()).items()))))
    old = {"to_q": "query", "to_k": "key", "to_v": "value", "to_out.0": "proj_attn"}
    state = {re.sub("|".join(old), lambda new: old[new[0]], name): w for name, w in unet.state_dict().items()}
    torch.save(state, folder / "diffusion_pytorch_model.bin")


STUDIO_NAMES = {
    "time_proj": "time_embedding.timembedding.0",
    "linear_1": "timembedding.1",
    "linear_2": "timembedding.3",
    "conv_in": "head",
    "conv_norm_out": "tail.0",
    "conv_out": "tail.2",
    "down_blocks.0.resnets.0": "downblocks.0",
    "down_blocks.0.downsamplers.0.conv": "downblocks.1.main",
    "down_blocks.1.resnets.0": "downblocks.2",
    "mid_block.resnets": "middleblocks",
    "mid_block.attentions.0": "middleblocks.0.attn",
    "up_blocks.0.resnets": "upblocks",
    "up_blocks.0.upsamplers.0.conv": "upblocks.2.main",
    "up_blocks.1.resnets.0": "upblocks.3",
    "up_blocks.1.resnets.1": "upblocks.4",
    "norm1": "block1.0",
    "conv1": "block1.2",
    "time_emb_proj": "temb_proj.1",
    "norm2": "block2.0",
    "conv2": "block2.3",
    "conv_shortcut": "shortcut",
    "to_out.0": "proj",
    "to_": "proj_",
}


def studio(stem: Path) -> None:
    """The same layers as a diffusers UNet has, under the studio's names and with 1x1 attention weights."""
    unet = random_unet(
        block_out_channels=(32, 32),
        down_block_types=("DownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        attention_head_dim=None,
        time_embedding_type="learned",
        num_train_timesteps=1000,
    )
    record(unet, (3, 6, 6), DDPMScheduler(), stem)
    state = {}
    for name, weight in unet.half().state_dict().items():
        for ours, theirs in STUDIO_NAMES.items():
            name = name.replace(ours, theirs)
        state[name] = weight[..., None, None] if ".attn." in name and weight.dim() == 2 else weight
    torch.save({"epoch": 200, "model_state_dict": state}, stem.with_suffix(".pt"))


if __name__ == "__main__":
    networks = Path(sys.argv[1]) / "networks"
    networks.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    pipeline(networks / "pipeline")
    old_bare_model(networks / "bare")
    studio(networks / "studio")

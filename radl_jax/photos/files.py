"""The networks' files: from a folder or from OpenCV's Hugging Face repositories, and verified."""

import hashlib
import importlib
import os
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

VARIABLE = "RADL_NETWORKS"


class Network(NamedTuple):
    """Where a network is published, and the SHA-256 of its file."""

    repository: str
    file: str
    digest: str


YUNET = Network(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
SFACE = Network(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec_int8bq.onnx",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
)


def extra(module: str) -> ModuleType:
    """A module of the `photos` extra."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ValueError(
            f'photographs and networks need an extra: pip install "radl_jax[photos]" ({error})'
        ) from error


def folder() -> str | None:
    """The folder that holds the files, if one is named."""
    return os.environ.get(VARIABLE) or None


def _downloaded(network: Network) -> Path:
    """From the hub's cache if it is there, so that only a first use touches the network."""
    hub = extra("huggingface_hub")
    try:
        if isinstance(cached := hub.try_to_load_from_cache(*network[:2]), str):
            return Path(cached)
        # Offline this fails at once, where the download would retry and log for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(*network[:2]))
        return Path(hub.hf_hub_download(*network[:2]))
    except Exception as error:  # The hub and its HTTP client raise many kinds.
        raise ValueError(
            f"cannot download {network.file} ({type(error).__name__}): fetch it from the Hugging "
            f"Face repository {network.repository}, and name its folder in --networks_dir or "
            f"{VARIABLE}"
        ) from error


def read(network: Network, where: str | None) -> bytes:
    """The content of a network's file, from the folder `where`, or without one from the hub."""
    path = Path(where) / network.file if where else _downloaded(network)
    advice = f"fetch it from the Hugging Face repository {network.repository}"
    if not path.is_file():
        raise ValueError(f"the networks' folder {where} lacks {network.file}: {advice}")
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != network.digest:
        raise ValueError(f"{path} is damaged, or another version: delete it, and {advice}")
    return content

"""Self-contained HTML: the templates, and arrays as inline pictures.

A template extends `base.html`, filling its `content` block, and takes `title` and `notice`.
"""

import base64
import io
from typing import Any

import jinja2
import numpy as np
from jax.typing import ArrayLike
from PIL import Image

from radl_jax.features import crops

_TINT = np.array([255, 40, 40])


def render(template: str, **values: Any) -> str:
    """Fills a template in `radl_jax/apps/reporting/templates`. Every value is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("radl_jax.apps.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(**values)


def data_uri(content: bytes, media_type: str) -> str:
    """A file as the `src` of an `img`."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def picture(image: ArrayLike, *, occlusion: ArrayLike | None = None, height: int = 112) -> str:
    """A grey or RGB image of 0 to 255 as a data URI, shrunk to at most `height` rows.

    An `occlusion` map of 0 to 1, at any resolution, is laid in red over a grey image, or over the
    window of a colour crop.
    """
    if occlusion is not None and np.ndim(image) == 3:
        image = crops.grey(image)
    shown = Image.fromarray(np.nan_to_num(np.asarray(image, float)).clip(0, 255).astype(np.uint8))
    shown.thumbnail((4 * height, height))
    if occlusion is not None:
        cover = Image.fromarray(np.nan_to_num(np.asarray(occlusion, np.float32)).clip(0, 1))
        alpha = 0.6 * np.asarray(cover.resize(shown.size, Image.Resampling.NEAREST))[..., None]
        tinted = (1 - alpha) * np.asarray(shown)[..., None] + alpha * _TINT
        shown = Image.fromarray(tinted.astype(np.uint8))
    buffer = io.BytesIO()
    shown.save(buffer, "PNG")
    return data_uri(buffer.getvalue(), "image/png")


def photograph(colours: np.ndarray, side: int) -> str:
    """A photograph of bytes as a JPEG's data URI, shrunk to at most `side` each way."""
    shown, buffer = Image.fromarray(colours), io.BytesIO()
    shown.thumbnail((side, side))
    shown.save(buffer, "JPEG")
    return data_uri(buffer.getvalue(), "image/jpeg")


def stretched(values: ArrayLike) -> np.ndarray:
    """Values of any range, such as an atom's, spread over 0 to 255."""
    values = np.asarray(values, float)
    return 255 * (values - values.min()) / (np.ptp(values) or 1)

"""Writing rendered faces as the real databases lie on disk."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from radl_jax.data.alignment import Eyes, crop_eyes, warp
from radl_jax.data.databases import cas_peal, multi_pie
from radl_jax.data.databases.common import SYNTHETIC_NOTE, Database
from radl_jax.data.images import PathLike, as_bytes


def _uncropped(image: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, Eyes]:
    """The face somewhere in a larger picture, tilted and enlarged, and where its eyes went."""
    height, width = image.shape
    middle = complex(width, 0.85 * height) + 0.1 * width * complex(*rng.uniform(-1, 1, 2))
    half = width / 4 * rng.uniform(1.1, 1.4) * np.exp(1j * rng.uniform(-0.15, 0.15))
    left, right = np.round([middle - half, middle + half]).tolist()
    eyes = (left.real, left.imag, right.real, right.imag)
    return as_bytes(warp(image, crop_eyes((height, width)), eyes, (2 * height, 2 * width))), eyes


def write_database(database: Database, folder: PathLike) -> Path:
    """Writes rendered faces into a new or empty folder, in their database's layout.

    CAS-PEAL and Multi-PIE are written uncropped, with their eye files. A note in the folder tells
    people, and the readers, that the faces are synthetic.

    Returns:
        The folder.

    Examples:
        >>> folder = write_database(data.render_ar(subjects=10, size=(16, 12)), "AR")
        >>> len(list(folder.glob("*.pgm")))
        260
    """
    folder = Path(folder)
    if not database.synthetic:
        raise ValueError("only rendered faces are written: the real databases may not be copied")
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise ValueError(f"{folder} is not empty, and real images there could be overwritten")
    (folder / SYNTHETIC_NOTE).write_text(f"Rendered faces in the layout of {database.name}.\n")
    rng = np.random.default_rng(0)
    eye_files: dict[Path, list[str]] = defaultdict(list)
    for image, file in zip(database.images, database.files, strict=True):
        path = folder / file
        if database.name == cas_peal.LAYOUT.name:
            image, eyes = _uncropped(image, rng)
            line = "{}\t {:g} {:g} {:g} {:g}\n".format(path.stem, *eyes)
            eye_files[path.with_name(cas_peal.EYE_FILE)].append(line)
        elif database.name == multi_pie.LAYOUT.name:
            image, eyes = _uncropped(image, rng)
            lines = eye_files.setdefault(folder / multi_pie.EYE_FILE, ["file,x1,y1,x2,y2\n"])
            lines.append("{},{:g},{:g},{:g},{:g}\n".format(file, *eyes))
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path, compress_level=1)
    for path, lines in eye_files.items():
        path.write_text("".join(lines))
    return folder

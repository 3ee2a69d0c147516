"""Uncropped photographs: finding and aligning faces, and the two networks' files.

It alone uses the `photos` extra, and only once a function is called.
"""

from radl_jax.photos import detection, files
from radl_jax.photos.alignment import crop
from radl_jax.photos.detection import Face, find_faces, find_frame
from radl_jax.photos.weights import sface_weights

__all__ = ["Face", "crop", "detection", "files", "find_faces", "find_frame", "sface_weights"]

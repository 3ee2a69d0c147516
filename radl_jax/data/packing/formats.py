"""What NumPy's and MATLAB's files hold, and how much, found without reading the values."""

import io
import math
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from radl_jax.data.images import why_unreadable
from radl_jax.data.packing.variables import Variable, Variables, cell, damage_as, foreign, stored

_PICKLED = "holds pickled objects, which are unsafe to load: save plain arrays"
_OBJECT = (
    "holds a MATLAB object, such as a string, categorical or table, that only MATLAB can read: "
    "save numbers, or names by cellstr"
)
_CONTAINERS = ("cell", "struct", "char")
_NUMBERS = (
    "double",
    "single",
    "logical",
    "sparse",
    *(f"{u}int{8 << n}" for u in ("", "u") for n in range(4)),
)
_COMPRESSED, _OPAQUE, _COMPLEX = 15, 17, 0x800  # From MathWorks' "MAT-File Format".


def catalogue(path: Path) -> tuple[Variables, bool]:
    """The variables at the top of a file, and whether it is MATLAB's. The content tells which."""
    with path.open("rb") as stream:
        head = stream.read(128)
    with damage_as(why_unreadable(head, "a MATLAB or NumPy file")):
        if head.startswith(b"\x93NUMPY"):
            return {"array": _npy(lambda: path.open("rb"))}, False
        if head.startswith(b"PK"):
            return dict(_npz(path)), False
        return dict(_matlab(path)), True


def _npy(opener: Callable[[], IO[bytes]]) -> Variable:
    def read() -> np.ndarray:
        with opener() as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)

    with opener() as stream:
        major, _ = np.lib.format.read_magic(stream)
        readers = np.lib.format.read_array_header_1_0, np.lib.format.read_array_header_2_0
        shape, _, dtype = readers[major > 1](stream)
    if dtype.hasobject:
        return foreign(_PICKLED, shape)
    kind = "numbers" if dtype.kind in "biuf" else "nested"
    return stored(kind, shape, math.prod(shape) * dtype.itemsize, read)


def _npz(path: Path) -> Iterator[tuple[str, Variable]]:
    def member(name: str) -> IO[bytes]:
        with zipfile.ZipFile(path) as archive:
            return archive.open(name)  # The file stays open as long as its member does.

    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
    return ((name.removesuffix(".npy"), _npy(partial(member, name))) for name in names)


def _matlab(path: Path) -> Iterator[tuple[str, Variable]]:
    from scipy.io import matlab

    with path.open("rb") as stream:
        major, _ = matlab.matfile_version(stream)
        if major == 2:
            yield from _version_73(path)
        elif major == 1:
            yield from _version_5(path, stream)
        else:
            for name, shape, kind in matlab.whosmat(stream):
                yield name, _by_scipy(path, name, shape, kind, 8 * math.prod(shape))


def _version_5(path: Path, stream: IO[bytes]) -> Iterator[tuple[str, Variable]]:
    """Each variable starts with its length in bytes, which `whosmat` omits and a struct needs."""
    from scipy.io import whosmat

    stream.seek(0)
    head = stream.read(128)
    order = "<" if head.endswith(b"IM") else ">"
    while tag := stream.read(8):
        encoding, length = struct.unpack(f"{order}II", tag)
        end, start = stream.tell() + length, stream.read(min(length, 4096))
        if end > path.stat().st_size:
            raise EOFError("it is cut short")
        stream.seek(end)
        start = (
            zlib.decompressobj().decompress(start, 4096) if encoding == _COMPRESSED else tag + start
        )
        nbytes, flags = struct.unpack_from(f"{order}4xI8xI", start)
        if flags & 0xFF == _OPAQUE:
            (word,) = struct.unpack_from(f"{order}I", start, 24)  # A short name is in its tag.
            text = (
                start[28:32]
                if word >> 16
                else start[32:96].ljust(64)[: min(64, *struct.unpack_from(f"{order}I", start, 28))]
            )
            yield text.rstrip(b"\0").decode(), foreign(_OBJECT)
        elif not flags & _COMPLEX:
            name, shape, kind = whosmat(io.BytesIO(head + start))[0]
            if not name.startswith("__"):
                yield name, _by_scipy(path, name, shape, kind, nbytes)


def _by_scipy(path: Path, name: str, shape: tuple[int, ...], kind: str, nbytes: int) -> Variable:
    from scipy.io import loadmat

    def read() -> Any:
        with path.open("rb") as stream:
            value = _from_scipy(loadmat(stream, variable_names=[name], spmatrix=False)[name])
        return value.read() if isinstance(value, Variable) else value

    if kind in _CONTAINERS:
        return stored("nested", shape, nbytes, read)
    if kind not in _NUMBERS:
        return foreign(_OBJECT)
    return stored("numbers", shape, 8 * math.prod(shape) if kind == "sparse" else nbytes, read)


def _from_scipy(value: Any) -> Any:
    from scipy import sparse

    if sparse.issparse(value):
        return _dense(value)
    if type(value) is not np.ndarray:
        return foreign(_OBJECT)
    if value.dtype.names:
        return {field: _from_scipy(value[field]) for field in value.dtype.names}
    if value.dtype == object:
        return cell([np.empty(0) if c is None else _from_scipy(c) for c in value.flat], value.shape)
    return value


def _dense(matrix: Any) -> Variable:
    return stored("numbers", matrix.shape, 8 * math.prod(matrix.shape), matrix.toarray)


def _version_73(path: Path) -> Iterator[tuple[str, Variable]]:
    """An HDF5 file, whose axes are MATLAB's reversed."""
    import h5py

    def read(address: str) -> Any:
        with h5py.File(path, "r", locking=False) as file:
            value = _from_hdf5(file[address])
        return value.read() if isinstance(value, Variable) and value.kind == "numbers" else value

    def walk(group: h5py.Group) -> Iterator[tuple[str, Variable]]:
        for node in _members(group).values():
            name, kind = node.name[1:].replace("/", "."), _class(node)
            if kind == "struct" and isinstance(node, h5py.Group):
                yield from walk(node)
            else:
                plain = kind in _NUMBERS and isinstance(node, h5py.Dataset) and not _empty(node)
                kind = "numbers" if plain and node.dtype.kind in "biuf" else "nested"
                shape = getattr(node, "shape", ())[::-1]
                yield name, stored(kind, shape, _hdf5_bytes(node), partial(read, node.name))

    with h5py.File(path, "r", locking=False) as file:
        yield from walk(file)


def _members(group: Any) -> dict[str, Any]:
    """Without MATLAB's own groups, and without links, which can lead to other files."""
    import h5py

    names = [name for name in group if isinstance(group.get(name, getlink=True), h5py.HardLink)]
    return {name: group[name] for name in names if not name.startswith("#")}


def _class(node: Any) -> str:
    """Tools other than MATLAB, and the fields of a struct array, may leave it out."""
    import h5py

    implied = (
        "struct" if isinstance(node, h5py.Group) else "cell" if node.dtype == object else "double"
    )
    kind = node.attrs.get("MATLAB_class", implied)
    return kind.decode() if isinstance(kind, bytes) else kind


def _empty(node: Any) -> bool:
    return bool(node.attrs.get("MATLAB_empty", 0))


def _hdf5_bytes(node: Any) -> int:
    import h5py

    if isinstance(node, h5py.Group):
        rows = int(node.attrs.get("MATLAB_sparse", 0))
        dense = 8 * rows * node["jc"].size if rows else 0
        return dense + sum(map(_hdf5_bytes, _members(node).values()))
    if node.dtype == object and node.size < 2**24:
        file = node.file
        return node.nbytes + sum(_hdf5_bytes(file[link]) for link in node[...].flat)
    return node.nbytes * (64 if node.dtype == object else 1)


def _from_hdf5(node: Any) -> Any:
    from scipy import sparse

    kind = _class(node)
    if _empty(node):
        return np.empty(0)
    if "MATLAB_sparse" in node.attrs:
        starts = node["jc"][...]
        parts: list[Any] = [node[part][...] if part in node else [] for part in ("data", "ir")]
        shape = int(node.attrs["MATLAB_sparse"]), len(starts) - 1
        return _dense(sparse.csc_array((*parts, starts), shape))
    if kind == "struct":
        return {name: _from_hdf5(member) for name, member in _members(node).items()}
    if kind not in (*_CONTAINERS, *_NUMBERS) or node.external or node.is_virtual:
        return foreign(_OBJECT)
    value, file = node[...].T, node.file
    if kind == "cell":
        return cell([_from_hdf5(file[link]) for link in value.flat], value.shape)
    if kind == "char":
        codec = f"utf-{8 * value.itemsize}" + "-le" * (value.itemsize > 1)
        rows = np.atleast_2d(value).astype(value.dtype.newbyteorder("<"))
        return np.array([row.tobytes().decode(codec) for row in rows])
    return value

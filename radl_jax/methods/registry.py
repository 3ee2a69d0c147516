"""The methods by name."""

import pkgutil

from radl_jax.methods.interface import Method

# Each is imported when it is first asked for, exactly as a user's own method is.
_BUILT_IN = {
    "radl_jax.methods.radl": ("src", "esrc", "rsc", "radl_no_dl", "radl", "welsch"),
    "radl_jax.methods.mec": ("mec", "mec_no_support"),
    "radl_jax.methods.baselines": (
        *("src_identity", "adl", "svdl", "ksvd", "pcrc", "agl"),
        *("cesr", "igo_pca", "ssec", "nearest", "crc", "lrc"),
    ),
    "radl_jax.methods.unified": ("unified",),
    "radl_jax.methods.networks": ("sface", "hybrid"),
}
_ADDRESSES = {name: f"{module}:{name}" for module, names in _BUILT_IN.items() for name in names}
NAMES = tuple(_ADDRESSES)


def find(name: str | Method) -> Method:
    """The built-in method of this name, or the user's at `module:attribute`, or the method given.

    >>> find("radl").defaults.tau
    0.8
    """
    if isinstance(name, Method):
        return name
    if name not in NAMES and not (isinstance(name, str) and ":" in name):
        raise ValueError(f"unknown method {name!r}: use module:attribute or {', '.join(NAMES)}")
    try:
        method = pkgutil.resolve_name(_ADDRESSES.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"cannot load the method {name!r}: {error}") from error
    if not isinstance(method, Method):
        raise ValueError(f"{name!r} is a {type(method).__name__}, not a radl_jax.methods.Method")
    return method

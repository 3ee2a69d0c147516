"""The parameters that a method declares, and the values that they take."""

import dataclasses
import math
import re
from collections.abc import Collection, Mapping
from typing import Any

import jax
import numpy as np

from radl_jax import features, mec

_SIDES = range(4, 1025)


@dataclasses.dataclass(frozen=True)
class Parameter:
    """A setting's default with its rule, as `Settings` takes it.

    Attributes:
        default: The value that holds unless another is asked for.
        help: What it means.
        kind: `float`, `int`, `bool`, `str`, or `tuple` for an image size; by default the default's.
        low: The least number.
        above: A number that it must exceed.
        high: The greatest number.
        choices: The only values that are allowed.
        traced: Whether `jit` traces it, so that a sweep compiles once. A float is traced by
            default. A whole number is not, since it may be the size of an array.

    >>> Parameter(2.0, above=0).checked("c", 3)
    3.0
    """

    default: Any
    help: str = ""
    _: dataclasses.KW_ONLY
    kind: type | None = None
    low: float | None = None
    above: float | None = None
    high: float | None = None
    choices: Collection[Any] | None = None
    traced: bool | None = None

    def __post_init__(self) -> None:
        if self.kind is None:
            object.__setattr__(self, "kind", type(_plain(self.default)))
        if self.kind not in (float, int, bool, str, tuple):
            raise ValueError(f"a parameter is a number, a bool, text or a size: {self.default!r}")
        if self.traced is None:
            object.__setattr__(self, "traced", self.kind is float)

    @property
    def rule(self) -> str:
        """What a value must be, in words."""
        if self.choices is not None:
            return f"one of {', '.join(map(str, self.choices))}"
        size = f"a height and a width, each from {_SIDES[0]} to {_SIDES[-1]}, as in 112x92"
        nouns = {float: "a number", int: "a whole number", bool: "true or false", tuple: size}
        bounds = {"of at least": self.low, "above": self.above, "at most": self.high}
        limits = " and ".join(f"{words} {n}" for words, n in bounds.items() if n is not None)
        return f"{nouns.get(self.kind or str, 'text')} {limits}".strip()

    def checked(self, name: str, value: Any) -> Any:
        """The value as plain Python, if it keeps the rule. Text is read as a command line's."""
        try:
            plain = self._read(value) if isinstance(value, str) else _plain(value)
            plain = float(plain) if self.kind is float and type(plain) is int else plain
            if type(plain) is self.kind and self._allows(plain):
                return plain
        except (ValueError, KeyError):
            pass
        raise ValueError(f"`{name}` must be {self.rule}, got {value!r}")

    def _read(self, text: str) -> Any:
        if self.kind is tuple:
            return tuple(map(int, re.split("[xX×]", text)))
        if self.kind is bool:
            return {"true": True, "1": True, "false": False, "0": False}[text.lower()]
        return (self.kind or str)(text)

    def _allows(self, value: Any) -> bool:
        if self.choices is not None:
            return value in self.choices
        if self.kind is tuple:
            return len(value) == 2 and all(type(n) is int and n in _SIDES for n in value)
        return self.kind is str or (
            abs(value) < (2**31 if self.kind is int else math.inf)
            and (self.low is None or value >= self.low)
            and (self.above is None or value > self.above)
            and (self.high is None or value <= self.high)
        )


def _plain(value: Any) -> Any:
    plain = np.asarray(value).tolist()
    return tuple(plain) if isinstance(plain, list) else plain


COMMON = {
    "features": Parameter(None, "The feature map", kind=str, choices=features.KNOWN),
    "size": Parameter(None, "The size at which faces are described", kind=tuple),
    "atoms": Parameter(None, "The size of the auxiliary dictionary", kind=int, low=0),
    "cut": Parameter(None, "The graph cut", kind=str, choices=mec.CUTS),
    "lam": Parameter(None, "The weight of the penalty on the code", kind=float, low=0),
    "tau": Parameter(None, "The share of features that is trusted", kind=float, above=0, high=1),
    "eta": Parameter(None, "The weight of the class term in learning", kind=float, low=0),
    "seed": Parameter(0, "The seed of every random choice", low=0),
    "num_classes": Parameter(0, "The number of enrolled subjects", low=0),
}
"""The rules of the settings that many methods share, and that a plain value takes by its name."""

_TRACED, _STATIC = Parameter(0.0), Parameter(0)


@jax.tree_util.register_pytree_node_class
@dataclasses.dataclass(frozen=True, init=False, repr=False)
class Settings:
    """Named values, read as attributes: a pytree whose leaves are the traced ones.

    As a method's `defaults` it declares the method's parameters. Each is a plain value, or a
    `Parameter` where it has a rule. A name in `COMMON` that was not given reads as None, or as 0
    for `seed` and `num_classes`.

    >>> settings = Settings(lam=1e-4, c=Parameter(2.0, "Where the weights vanish", above=0))
    >>> settings.c, settings.tau, settings.replace(c=3.0).c
    (2.0, None, 3.0)
    """

    values: Mapping[str, Any]
    parameters: Mapping[str, Parameter] = dataclasses.field(compare=False)

    def __init__(
        self,
        values: Mapping[str, Any] | None = None,
        parameters: Mapping[str, Parameter] | None = None,
        **given: Any,
    ) -> None:
        values, parameters = dict(values or {}), dict(parameters or {})
        for name, value in given.items():
            if hasattr(Settings, name):
                raise ValueError(f"`{name}` is a method of `Settings`: rename the parameter")
            if isinstance(value, Parameter):
                parameters[name], value = value, value.default
            elif value is None and (name in COMMON or name not in parameters):
                parameters.pop(name, None)
            elif name in COMMON:
                parameters.setdefault(name, COMMON[name])
            elif name not in parameters:
                parameters[name] = Parameter(value)
                value = parameters[name].checked(name, value)
            values[name] = value
        object.__setattr__(self, "values", {k: v for k, v in values.items() if v is not None})
        object.__setattr__(self, "parameters", parameters)

    def __getattr__(self, name: str) -> Any:
        own = vars(self)  # empty while a copy is being made
        if name in own.get("parameters", ()) or name in own.get("values", ()) or name in COMMON:
            return self.values.get(name, COMMON[name].default if name in COMMON else None)
        raise AttributeError(f"there is no setting `{name}`: declare it in the method's `defaults`")

    def __hash__(self) -> int:
        return hash(frozenset(self.values.items()))

    def __repr__(self) -> str:
        return f"Settings({', '.join(f'{k}={v!r}' for k, v in sorted(self.values.items()))})"

    def replace(self, **changes: Any) -> "Settings":
        """A copy with these values or further parameters."""
        return Settings(self.values, self.parameters, **changes)

    def only(self, *names: str) -> "Settings":
        """A copy without the other settings."""
        parts = self.values, self.parameters
        return Settings(*({k: v for k, v in part.items() if k in names} for part in parts))

    def numbers(self, *names: str) -> dict[str, Any]:
        """Those of the named settings that have a value, as keyword arguments."""
        return {name: self.values[name] for name in names if name in self.values}

    def tree_flatten(self) -> tuple[list[Any], Any]:
        """The traced values; and their names, with the other values. Rules are left behind."""
        names = sorted(self.parameters)
        traced = tuple(n for n in names if self.parameters[n].traced)
        static = tuple((n, self.values.get(n)) for n in names if n not in traced)
        return [self.values.get(name) for name in traced], (traced, static)

    @classmethod
    def tree_unflatten(cls, rest: Any, leaves: Any) -> "Settings":
        """The inverse of `tree_flatten`."""
        traced, static = rest
        rules = dict.fromkeys(traced, _TRACED) | dict.fromkeys(dict(static), _STATIC)
        return cls(dict(zip(traced, leaves, strict=True)) | dict(static), rules)

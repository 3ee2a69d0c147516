"""The accuracies that RADL's text gives, each for the rows whose protocol matches it.

RADL's plots, and all of MEC's results, come without numbers.
"""

from radl_jax.output import Row

# Sessions 1 and 2, by the database that the dictionary comes from.
_TABLE_II: dict[str, dict[str, tuple[float | None, float]]] = {
    "AR": {
        "src": (75.31, 57.50),
        "rsc": (92.08, 72.98),
        "esrc": (87.92, 71.54),
        "adl": (92.92, 80.58),
        "svdl": (86.98, 66.44),
        "radl_no_dl": (95.21, 79.04),
        "radl": (95.94, 82.88),
        "agl": (None, 60.58),  # from the text on Fig. 7(d)
    },
    "Multi-PIE": {
        "src": (75.31, 57.50),
        "rsc": (92.08, 72.98),
        "esrc": (77.60, 59.23),
        "adl": (80.31, 61.83),
        "svdl": (83.44, 63.08),
        "radl_no_dl": (93.54, 76.92),
        "radl": (94.00, 80.10),
    },
}
# With a dictionary from the Accessory and from the Expression images.
_TABLE_III = {
    "src": (86.45, 86.45),
    "rsc": (91.62, 91.62),
    "esrc": (89.71, 86.63),
    "adl": (91.84, 87.21),
    "svdl": (93.98, 91.58),
    "radl_no_dl": (93.58, 92.91),
    "radl": (95.05, 93.63),
}
_TABLE_IV = {"ar8": 82.88, "ar14": 91.73, "multi_pie": 94.42}
_TABLE_IV_RSC = 80.19

_GABOR = "and Gabor features whose scaling it does not state."
SOURCE_II = f"The paper's figures are RADL's Table II, on a split that it does not name, {_GABOR}"
SOURCE_III = f"The paper's figures are RADL's Table III, on a split that it does not name, {_GABOR}"
SOURCE_IV = (
    "The paper's figures are RADL's Table IV, which names neither its subjects, its lights, its "
    "features nor its number of atoms."
)


def _matches(row: Row, *, subjects: int, atoms: int | None) -> bool:
    settings = row["settings"]
    return (
        settings.get("features") == "gabor"
        and settings["num_classes"] == subjects
        and atoms in (None, settings.get("atoms", atoms))
    )


def table_ii(row: Row) -> float | None:
    """AR: 80 subjects, Gabor features and 26 atoms, one session at a time."""
    sessions = _TABLE_II.get(row["external"], {}).get(row["method"])
    plain = row["session"] in (1, 2) and not row["shift"]
    matches = plain and _matches(row, subjects=80, atoms=26)
    return sessions[row["session"] - 1] if sessions and matches else None


def table_iii(row: Row) -> float | None:
    """CAS-PEAL: 374 subjects, Gabor features and 6 atoms."""
    if row["method"] not in _TABLE_III or not _matches(row, subjects=374, atoms=6):
        return None
    return _TABLE_III[row["method"]][row["external"] == "expression"]


def table_iv(row: Row) -> float | None:
    """Multi-PIE: 80 subjects, and Gabor features as in the other tables."""
    if not _matches(row, subjects=80, atoms=None) or row["settings"].get("atoms") == 0:
        return None
    return {"rsc": _TABLE_IV_RSC, "radl": _TABLE_IV[row["external"]]}.get(row["method"])

"""Whom each image shows, from its place in a tree of folders.

A reading is taken only where no other is as likely. Otherwise the error names the values of
`names_from` that settle it.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from radl_jax.data import folders, names
from radl_jax.data.images import PathLike
from radl_jax.data.names import folded, is_set, tidy

NamesFrom = int | str
"""A level of folders, where 1 is the top and -1 holds the image; "file", the file's name less what
tells shots apart; "stem", its whole name; or a pattern of its name, such as "*_{name}"."""

Place = tuple[str, ...]
"""The folders from the root down to an image, and then its name without the extension."""

_PERSON = re.compile(rf"(s|p|{names.PERSON_WORDS})[\W_]*\d+")
_NAME = re.compile(rf"\D\D+|{_PERSON.pattern}")
_MOST_SESSIONS = 12


def check_names_from(names_from: NamesFrom | None) -> None:
    """Refuses a value that is no `NamesFrom`."""
    level = isinstance(names_from, int) and names_from != 0
    if not (level or names_from in (None, "file", "stem") or "{name}" in str(names_from)):
        raise ValueError(
            "`names_from` must be a level of folders such as 2, file, stem, or a pattern with "
            f"{{name}}, got {names_from!r}"
        )


def list_people(
    folder: PathLike, *, names_from: NamesFrom | None = None, known: Collection[str] = ()
) -> list[tuple[str, Path]]:
    """Each image under a folder with its person's name.

    Args:
        folder: The tree, or one image.
        names_from: Where the names stand. By default an image takes the name of its top folder,
            or its own if it is in none.
        known: People who are enrolled already. Another spelling of their names becomes theirs.

    Raises:
        ValueError: The default is in doubt, as with `train/ann/1.png`, or `ann_1.png` beside
            `ann_2.png`; or a person's folder has no image, so that they would be missed in silence.

    Examples:
        >>> Path("ann.png").touch()
        >>> [name for name, _ in list_people(".")]
        ['ann']
    """
    check_names_from(names_from)
    files = folders.list_images(folder)
    places = _places(folder, files)
    if names_from is None:
        _check_top_folders(folder, places)
        _check_loose_files(folder, places, known)
    if isinstance(level := names_from or 1, int) and level > 0:
        folders.check_pictured(Path(folder), files, level)
    found = [place[0] for place in places] if names_from is None else _read(places, names_from)
    for name, file in zip(found, files, strict=True):
        if name is None:
            raise ValueError(f"{file} gets no name from `names_from={names_from}`")
    people = [tidy(name) for name in found if name]
    if names_from not in (None, 1, "stem"):  # There, two spellings lie side by side on purpose.
        people = names.spelled_alike(people)
    find = names.finder(known)
    return [(find(name) or name, file) for name, file in zip(people, files, strict=True)]


def list_truths(
    folder: PathLike,
    enrolled: Collection[str],
    *,
    names_from: NamesFrom | None = None,
    also_from: NamesFrom | None = None,
) -> list[tuple[str | None, Path]]:
    """Each image under a folder with the enrolled person whom it is filed under, or None.

    Args:
        folder: The tree, or one image.
        enrolled: The people's names, which match in any spelling that `names.finder` allows.
        names_from: Where the names stand. By default in any folder, or else in `folder` itself.
        also_from: A reading of file names to try beside the default, such as the gallery's.

    Raises:
        ValueError: Two folders of an image are as likely to name its person.

    Examples:
        >>> Path("probes/Ann").mkdir(parents=True)
        >>> Path("probes/Ann/1.png").touch()
        >>> [name for name, _ in list_truths("probes", ["ann"])]
        ['ann']
    """
    check_names_from(names_from)
    files = folders.list_images(folder)
    places, find = _places(folder, files), names.finder(enrolled)
    if names_from is not None:
        truths = [name and find(name) for name in _read(places, names_from)]
        return list(zip(truths, files, strict=True))
    readings: list[NamesFrom] = [*range(1, max(map(len, places)))]
    readings += [also_from] if isinstance(also_from, str) else []
    columns = {reading: _read(places, reading) for reading in readings}
    ranks = {r: rank for r in readings if (rank := _rank(columns[r], enrolled))}
    if not ranks:
        own = find(Path(os.path.abspath(_root(folder))).name)  # noqa: PTH100 (a link keeps its name)
        loose = not (own or "").isdigit() or all(len(place) == 1 for place in places)
        return [(own if loose else None, file) for file in files]
    if list(ranks) == [1] and not any(ranks[1]) and {find(p[0]) for p in places} != set(enrolled):
        _check_top_folders(folder, places, wrapped=False)  # The numbers may be strangers' sessions.
    truths = []
    for index, file in enumerate(files):
        texts = {reading: text for reading in ranks if (text := columns[reading][index])}
        answers = {r: find(text) for r, text in texts.items() if find(text) or not is_set(text)}
        truths.append(_likeliest(file, answers, ranks))
    return list(zip(truths, files, strict=True))


Rank = tuple[bool, bool, bool]


def _rank(column: Sequence[str | None], enrolled: Collection[str]) -> Rank | None:
    """Whether a reading finds a name in words; a number padded as enrolled; and all of many."""
    texts = set(filter(None, column))
    found = set(filter(None, map(names.finder(enrolled), texts)))
    if not found:
        return None
    worded, padded = not all(map(str.isdigit, found)), any(n[0] == "0" != n for n in found & texts)
    return worded, padded, len(found) == len(enrolled) > _MOST_SESSIONS


def _likeliest(
    file: Path, answers: dict[NamesFrom, str | None], ranks: dict[NamesFrom, Rank]
) -> str | None:
    """A name in words, since numbers also count sessions; or else the best reading's answer."""
    best = max((ranks[reading] for reading in answers), default=None)
    worded = [r for r, name in answers.items() if name and not name.isdigit()]
    likeliest = {r: answers[r] for r in worded or (r for r in answers if ranks[r] == best)}
    if len(set(likeliest.values())) > 1:
        choices = (f"`names_from={r}` for {name or 'a stranger'}" for r, name in likeliest.items())
        raise ValueError(f"it is unclear whom {file} is filed under: pass {' or '.join(choices)}")
    return next(iter(likeliest.values()), None)


def _root(path: PathLike) -> Path:
    return Path(path) if Path(path).is_dir() else Path(path).parent


def _places(folder: PathLike, files: list[Path]) -> list[Place]:
    root = _root(folder)
    return [
        (
            *file.relative_to(root).parts[:-1],
            file.stem if folders.named_like_image(file) else file.name,
        )
        for file in files
    ]


def _read(places: list[Place], names_from: NamesFrom) -> Sequence[str | None]:
    if isinstance(names_from, int):
        index = names_from - (names_from > 0)
        return [place[:-1][index] if abs(names_from) < len(place) else None for place in places]
    stems = [place[-1] for place in places]
    if names_from == "file":
        return names.without_shots(stems)
    return stems if names_from == "stem" else [names.by_pattern(names_from, s) for s in stems]


def _some(people: Sequence[str | None]) -> str:
    first = list(dict.fromkeys(filter(None, people)))
    return ", ".join(first[:3]) + ", ..." * (len(first) > 3)


def _check_top_folders(folder: PathLike, places: list[Place], wrapped: bool = True) -> None:
    """Refuses top folders that may be splits, sessions or groups. `wrapped`: or a lone one."""
    places = [place for place in places if len(place) > 1]
    tops = {place[0] for place in places}
    levels = range(2, max(map(len, places), default=0))
    other: NamesFrom | None = next((n for n in levels if _may_be_people(places, n, wrapped)), None)
    if other is None and (2 * sum(map(is_set, tops)) > len(tops) or _named_by_files(places)):
        other = "file"
    if other is not None:
        raise ValueError(
            f"it is unclear who the people in {folder} are: pass `names_from={other}` for "
            f"{_some(_read(places, other))}, or `names_from=1` for {_some(sorted(tops))}"
        )


def _may_be_people(places: list[Place], level: int, wrapped: bool) -> bool:
    """Whether the folders at this level are about as likely to be people as the top ones."""
    tops, deep = {place[0] for place in places}, [p for p in places if len(p) > level]
    pairs = {(p[0], folded(p[level - 1])) for p in deep if not is_set(p[level - 1])}
    spread, held = Counter(name for _, name in pairs), Counter(top for top, _ in pairs)
    sets = {top for top in held if is_set(top)}
    if 2 * len(sets) > len(tops) or any(held[top] > 1 for top in sets):
        return True
    if len(spread) < 2 or 2 * len(deep) < len(places):
        return False
    if wrapped and len(tops) == 1:
        return True
    if all(map(_PERSON.fullmatch, spread)) and not all(_PERSON.fullmatch(folded(t)) for t in tops):
        return True
    shared, numbered = max(spread.values()) > 1, all(map(str.isdigit, tops))
    if all(re.fullmatch(r"s?\d+", name) for name in spread):
        return shared and (numbered or len(spread) > max(len(tops), _MOST_SESSIONS))
    return shared or (numbered and max(held.values()) > 1)


def _named_by_files(places: list[Place]) -> bool:
    """Whether the files are as likely to name the people as the top folders are.

    They are if as many names as there are folders recur in several of them, as in `2021/ann` and
    `2022/ann`; or if a lone folder holds several shots of each of several names.
    """
    tops = {folded(place[0]) for place in places}
    if all(map(_PERSON.fullmatch, tops)):
        return False
    homes = defaultdict(list)
    for (top, *_), stem in zip(places, names.without_shots([p[-1] for p in places]), strict=True):
        if _NAME.fullmatch(name := folded(stem)) and not is_set(name):
            homes[name].append(top)
    if len(tops) == 1:
        return tops.isdisjoint(homes) and sum(len(own) > 1 for own in homes.values()) > 1
    return sum(len(set(own)) > 1 for own in homes.values()) >= len(tops)


def _check_loose_files(folder: PathLike, places: list[Place], known: Collection[str]) -> None:
    """Refuses files that would be several people, but are named like one person's."""
    loose = list(dict.fromkeys(place[0] for place in places if len(place) == 1))
    for gap in "_- .":  # The shot's number first, as in 1_ann, 2_ann, 3_bob.
        parts = [re.fullmatch(rf"\d+[{gap}](\D\D+)", stem) for stem in loose]
        after = [part[1] for part in parts if part and not is_set(part[1])]
        if len(after) == len(loose) and 1 < len(set(after)) <= 0.75 * len(after):
            raise _one_or_several(folder, loose, f"*{gap}{{name}}", after)
    nameless = len(places) == len(loose) > 1 and all(s.isdigit() or is_set(s) for s in loose)
    if nameless and known and not any(name.isdigit() or is_set(name) for name in known):
        raise ValueError(
            f"it is unclear whether each file in {folder} is another person: give the folder above "
            f"a person's own, or pass `names_from=stem` for {_some(loose)}"
        )
    everyone = [*loose, *known, *{place[0] for place in places if len(place) > 1}]
    groups = defaultdict(set)
    for whole, name in zip(everyone, people := names.without_shots(everyone), strict=True):
        groups[name].add(folded(whole))
    for stem, name in zip(loose, people, strict=False):
        if len(groups[name]) > 1 and stem not in known:
            raise _one_or_several(folder, loose, "file", names.without_shots(loose))


def _one_or_several(
    folder: PathLike, stems: list[str], reading: str, people: list[str]
) -> ValueError:
    return ValueError(
        f"it is unclear whether each file in {folder} is another person: pass "
        f"`names_from={reading}` for {_some(people)}, or `names_from=stem` for {_some(stems)}"
    )

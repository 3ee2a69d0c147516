"""People's names as users write them: when two are one, and finding them in file names."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from radl_jax.data.folders import person_name

# Words after which a number counts people, as in `subject 3`, and not one person's images.
PERSON_WORDS = (
    "person|people|persona|personne|subject|subj|sub|user|id|identity|individual|participant|"
    "patient|student|employee|emp|staff|member|client|customer|guest|visitor|volunteer|actor"
)
_NO_NAME = rf"|{PERSON_WORDS}|class|label|name|no|face|img|image|photo|pic|picture|dsc"
_NUMBERED = re.compile(r"(?P<head>.*?)(?P<gap>[\s_.#(\[-]*)(?P<number>\d+)(?P<rest>[\W_].*|[a-z])?")
_COPY = re.compile(r"(?<=\S)(\s*\(\d+\)|[\s_-]+copy( \d+)?)+$", re.IGNORECASE)
_LAST_WORD = re.compile(r"(.+?)[\s_.-]+([^\W\d_]+)")
# What people call folders and files that sort faces by something other than who they are.
_SET_WORDS = (
    "train|training|val|valid|validation|dev|test|testing|eval|holdout|gallery|probe|query|enroll?|"
    "set|subset|split|fold|part|batch|session|sess|ses|visit|take|round|trial|run|shot|day|week|"
    "month|year|morning|evening|night|(mon|tues|wednes|thurs|fri|satur|sun)day|cam|camera|video|"
    "clip|indoor|outdoor|old|new|before|after|raw|original|cropped|aligned|colou?r|gr[ae]y|"
    "data|dataset|image|img|photo|picture|pic|face|people|group|team|men|women|male|female|"
    "front|frontal|left|right|profile|pose|light|lighting|dark|normal|neutral|expression|happy|sad|"
    "smile|smiling|angry|surprised?|(no|sun|with|without)?[ _-]?(glasses|mask)|masked|scarf|"
    "occluded|side|selfie|passport|badge|all|known|enrolled|reference|database|db"
)
_SET = re.compile(
    rf"(({_SET_WORDS})s?[\W_]*)+(\d+|(?<=[\W_])[a-z])?|(19|20)\d\d[\W_]\d\d([\W_].*)?"
)


def tidy(name: str) -> str:
    """A name in composed form, without spaces around it."""
    return person_name(name).strip() or name


def folded(name: str) -> str:
    """What is left of a name without its letter case, its stray spaces and its Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def is_set(text: str) -> bool:
    """Whether a folder or a word, such as `train` or `session 2`, is no person's name."""
    return bool(_SET.fullmatch(folded(text)))


def _key(name: str) -> str:
    """`folded`, with a space for a joining mark, and numbers without their padding."""
    spaced = re.sub(r"(?<=\w)[_-](?=\w)", " ", folded(name))
    return re.sub(r"^(\d+)\.0*$", r"\1", re.sub(r"(?<![\d.])0+(?=\d)", "", spaced))


def finder(names: Iterable[str]) -> Callable[[str], str | None]:
    """A function from a spelling to the one of `names` that it means, or None.

    Letter case, stray spaces, `_` or `-` for a space, Unicode form and a number's padding count
    only where they tell two of the names apart.
    """
    forms: tuple[Callable[[str], str], ...] = (str, tidy, folded, _key)
    owners = defaultdict(set)
    for name in names:
        for form in forms:
            owners[form, form(name)].add(name)

    def find(text: str) -> str | None:
        found = next(filter(None, (owners.get((form, form(text))) for form in forms)), set())
        return min(found) if len(found) == 1 else None

    return find


def spelled_alike(names: Iterable[str]) -> list[str]:
    """Each name as it was first spelled, in whatever letter case it comes again."""
    first: dict[str, str] = {}
    return [first.setdefault(folded(name), name) for name in names]


def by_pattern(pattern: str, stem: str) -> str | None:
    """What stands for `{name}` in a pattern such as `*_{name}`, where `*` is any text."""
    before, _, after = (re.escape(p).replace(r"\*", ".*?") for p in pattern.partition("{name}"))
    found = re.fullmatch(f"{before}(.+?){after}", stem, re.IGNORECASE)
    return tidy(found[1]) if found else None


def without_shots(stems: Sequence[str]) -> list[str]:
    """The names in files' names, less what tells one person's images apart.

    `ann_1`, `ann (2)`, `s1_2`, `m-001-01` and `subject01.happy` give `ann`, `ann`, `s1`, `m-001`
    and `subject01`. `person 1` and `001` stay as they are.
    """
    stems = [_uncopied(stem) for stem in stems]
    parts = [_NUMBERED.fullmatch(stem) for stem in stems]
    alone = len({folded(part["head"]) for part in parts if part}) == 1
    names = [
        part.string[: part.end("number" if _counts_people(part, alone) else "head")] if part else s
        for s, part in zip(stems, parts, strict=True)
    ]
    return spelled_alike(map(tidy, _without_shot_words(names)))


def _uncopied(stem: str) -> str:
    """Less the mark that a file manager gives a copy, unless it is all that numbers the person."""
    bare = _COPY.sub("", stem)
    return stem if re.fullmatch(_NO_NAME, folded(bare)) else bare


def _counts_people(part: re.Match[str], alone: bool) -> bool:
    """Whether the first number belongs to the name. `alone`: every file has this word before it."""
    head, gap, number, rest = part.group("head", "gap", "number", "rest")
    if re.fullmatch(_NO_NAME, folded(head)):
        return True
    if re.fullmatch("[A-Za-z]", head):
        return alone or bool(rest) or len(number) > 2
    if rest and rest.strip(")]"):
        return not gap or head.isupper() or (alone and len(number) < 4)
    return alone and not gap and (number.startswith("0") or len(number) > 2)


def _without_shot_words(names: list[str]) -> list[str]:
    """Less last words that most people have, as `happy` and `sad`. Surnames are rarer.

    Beside `ann`, `ann_glasses` loses its word too.
    """
    parts, bare = [_LAST_WORD.fullmatch(name) for name in names], set(map(folded, names))
    pairs = {(folded(part[1]), folded(part[2])) for part in parts if part}
    people = len({person for person, _ in pairs})
    words = Counter(word for _, word in pairs)
    shots = {word for word, count in words.items() if count > max(1, people / 2)}

    def is_shot(person: str, word: str) -> bool:
        return (len(shots) > 1 and word in shots) or (person in bare and is_set(word))

    return [
        part[1] if part and is_shot(*map(folded, part.groups())) else name
        for name, part in zip(names, parts, strict=True)
    ]

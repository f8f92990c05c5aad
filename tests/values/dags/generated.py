"""Seeded values, and a description that tells any two apart. The tests and the pods both import this."""

import dataclasses
import datetime as dt
import enum
import random
import struct
from collections import Counter, OrderedDict, defaultdict, namedtuple
from decimal import Decimal
from http import HTTPStatus
from pathlib import Path, PureWindowsPath
from uuid import UUID
from zoneinfo import ZoneInfo

import pendulum

SEED = 0


class Colour(enum.Enum):
    RED = 1
    PAIR = (2, "b")
    NONE = None


class Region(str, enum.Enum):  # noqa: UP042
    EU = "eu"


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


class Word(str):
    pass


class Metres(float):
    pass


class Row(int):
    pass


class Day(dt.date):
    pass


class Batch(list):
    def __init__(self, label, items):
        super().__init__(items)
        self.label = label


class Settings(dict):
    def __init__(self, pairs):
        super().__init__(pairs)
        self.__dict__ = self


@dataclasses.dataclass
class Order:
    first: object
    second: object = None

    def __post_init__(self):
        self.derived = [self.first]


@dataclasses.dataclass(frozen=True, slots=True)
class Key:
    name: str


Point = namedtuple("Point", "x y")

TEXTS = [
    *("", " ", "1.10", "1.0", "007", "1e5", "0x1F", "1_000", "22:00", "2026-03-01", "NO", "y", "null", "~", "true"),
    *("None", "[1]", '"q"', "it's", "a: b", "- a", "#", "$HOME", "$(id)", "$$", "\\n", "%s", "<&>", "\t", "a\n", "\na"),
    *("a\r\nb", " a \n  b ", "é", "e\u0301", "😀", "\x85", "a\u2028b\n", "\ufeff", "\x00", "\x7f", "\x1b[0m", "\xa0"),
]
NUMBERS = [
    *(0, -1, 2**31, 2**53 + 1, 2**63 - 1, 2**63, -(2**63) - 1, 12345678901234567890, 10**40),
    *(0.0, -0.0, 1.0, 0.1, 1e-7, 1e16, 1.2345678901234567e19, 1e22, 1e308, 5e-324),
]
LOOKALIKES = [
    {"$type": "decimal", "value": "1.10"},
    {"value": {"x": 1}, "$type": "dataclass", "class": "this:anything"},
    {"$xcom": "a/b/c"},
    {"exact": "{}", "params": None},
    {"only": {"nulls": None}},
]
BERLIN = ZoneInfo("Europe/Berlin")
HASHABLE = [
    *(Colour.RED, Colour.PAIR, Colour.NONE, Region.EU, Access.READ | Access.WRITE, Access(0), HTTPStatus.NOT_FOUND),
    *(Word("w"), Metres(2), Row(2**70), Day(2026, 3, 1), Key("k"), Point(1, 2.0), (), (1, ("a",)), frozenset({1, "a"})),
    *(Decimal("1.10"), Decimal("-0E+3"), UUID(int=7), Path("a b/c.csv"), PureWindowsPath("C:/x"), range(9, 0, -2)),
    *(
        dt.date.min,
        dt.datetime.fromisoformat("9999-12-31T23:59:59.999999"),
        dt.time(1, 2, 3, 4),
        dt.time(1, tzinfo=BERLIN),
        dt.time(1, fold=1),
    ),
    *(dt.datetime(2026, 10, 25, 2, 30, tzinfo=BERLIN, fold=fold) for fold in (0, 1)),
    dt.datetime(2026, 3, 29, 2, 30, tzinfo=BERLIN),  # which the clocks skip
    *(dt.datetime(2026, 3, 1, tzinfo=zone) for zone in (dt.UTC, ZoneInfo("UTC"), dt.timezone(dt.timedelta(hours=5.5)))),
    *(dt.timedelta(microseconds=1), dt.timedelta(days=-29_999, microseconds=1), dt.timedelta.max),
    *(pendulum.datetime(2026, 3, 1, 2, 3, 4, 5, tz=zone) for zone in ("UTC", "Asia/Tokyo", pendulum.timezone(3600))),
    *(pendulum.datetime(2026, 10, 25, 2, 30, tz="Europe/Berlin", fold=fold) for fold in (0, 1)),
    *(pendulum.naive(2026, 3, 1), pendulum.date(2026, 3, 1), pendulum.time(1, 2)),
    *(pendulum.duration(years=1, months=2, days=3, microseconds=4), pendulum.duration(hours=-5)),
    pendulum.datetime(2026, 3, 1) - pendulum.datetime(2026, 1, 1),
]
BEYOND_PARAMS = [float("nan"), float("inf"), Metres("-inf"), b"", b"\x00\xff"]
"""These have no form as plain JSON, which a param needs."""


def plain(rng, depth=3):
    """JSON."""
    form = rng.randrange(7 if depth else 5)
    if form == 5:
        return [plain(rng, depth - 1) for _ in range(rng.randrange(4))]
    if form == 6:
        return {rng.choice(TEXTS): plain(rng, depth - 1) for _ in range(rng.randrange(4))}
    any_float = struct.unpack("d", struct.pack("Q", rng.getrandbits(62)))[0]
    fixed = [TEXTS, NUMBERS, [None, True, False, *LOOKALIKES], [any_float, float(rng.getrandbits(70))]]
    return rng.choice([*fixed, [rng.getrandbits(rng.randrange(1, 90))]][form])


def rich(rng, depth=2):
    if not depth:
        return rng.choice([rng.choice(HASHABLE), rng.choice(HASHABLE + BEYOND_PARAMS), plain(rng, 1)])
    items = [rich(rng, rng.randrange(depth)) for _ in range(rng.randrange(1, 4))]
    named = [(rng.choice(TEXTS), each) for each in items]
    keyed = [(rng.choice(HASHABLE + NUMBERS + [None, True]), each) for each in items]
    return rng.choice(
        [
            *(items, tuple(items), Batch(items[0], items), Order(*items[:2]), Point(items[0], items[-1])),
            *(dict(named), dict(keyed), OrderedDict(keyed), defaultdict(list, named), Settings(named)),
            *(Counter(key for key, _ in keyed), {key for key, _ in keyed}),
        ]
    )


def plain_values(salt=""):
    rng = random.Random(f"{SEED}{salt}")
    return [*TEXTS, *NUMBERS, *LOOKALIKES, None, *(plain(rng) for _ in range(40))]


def rich_values():
    rng = random.Random(SEED)
    fixed = [*HASHABLE, *BEYOND_PARAMS, {1: "a", Colour.RED: "b"}]
    return [*fixed, *plain_values(), *(rich(rng) for _ in range(60))]


def defaults():
    return named([*plain_values("default"), *HASHABLE, {2: (1,)}, Order(1.0), OrderedDict(b=1, a=2)], "default")


def named(values, prefix):
    """In an order that is not sorted."""
    return {f"{prefix}{number}": each for number, each in enumerate(values)}


def described(value):
    """Its exact type and content, in ASCII, at any depth. It shares no code with kubedag."""
    if isinstance(value, enum.Enum):
        inner = repr(value)
    elif isinstance(value, dict):
        inner = [f"{described(key)}: {described(each)}" for key, each in value.items()]
        inner += [repr(getattr(value, "default_factory", "")), str(getattr(value, "__dict__", None) is value)]
    elif isinstance(value, list | tuple):
        inner = [*map(described, value), described(value.label) if isinstance(value, Batch) else ""]
    elif isinstance(value, set | frozenset):
        inner = sorted(map(described, value))
    elif isinstance(value, Order):
        inner = described(vars(value))
    else:
        inner = f"{value!a} {value.utcoffset() if isinstance(value, dt.datetime) else ''}"
    return f"{type(value).__qualname__}({inner if isinstance(inner, str) else ', '.join(inner)})"

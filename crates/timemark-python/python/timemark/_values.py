"""Results that are plain values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._native import BenchResult


@dataclass(frozen=True, kw_only=True)
class DeviceInfo:
    """A description of one device. Its `id` is such as `cuda:0` or `host`."""

    id: str
    name: str
    kind: str
    """`accelerator`, `cpu` or `host`."""
    memory_bytes: int | None
    cache_bytes: int | None
    driver: str | None
    stable_id: str | None
    """An id that is the same in every process, such as a UUID."""

    def __str__(self) -> str:
        return f"{self.id} {self.name}"


@dataclass(frozen=True, kw_only=True)
class Span:
    """One timed call of a region, as `Profiler.on_span` hands it over."""

    path: str
    track: str
    device: DeviceInfo
    time: float
    """The time between its two marks or, on all queues, its busy and idle time."""
    busy: float | None
    host: float | None
    launch_bound: bool | None
    """Whether the queue had run dry when it closed."""
    step: int | None
    tag: int | None
    id: int | None
    """A number that no other call of its profiler has. `None` for a graph's replay."""
    parent: int | None
    """The `id` of the call that it opened in."""
    thread: int | None
    start_ns: int | None
    """When the device began it, on the host's clock, since the profiler was created."""


@dataclass(frozen=True, kw_only=True)
class KernelStats:
    """The runs of one kernel within a region or a benchmark."""

    name: str
    short_name: str
    """Its name as tables give it."""
    calls: int
    total: float


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """The worst state of a device while a benchmark sampled it."""

    clock_mhz: int | None
    throttles: list[str]
    """Why the device held its clock down, such as `power`."""
    other_processes: int | None


@dataclass(frozen=True, kw_only=True)
class Change:
    """How one benchmark, one region or the whole changed between two sets of runs."""

    name: str
    track: str | None
    rank: str | None
    """The rank that the verdict is about, where one stands out."""
    fails: bool
    verdict: str
    """Such as `slower`, `faster`, `same`, `too noisy`, `missing` or `added`."""
    old_time: float | None
    new_time: float | None
    relative: float | None
    """The change as a share of the old time: 0.1 is 10% slower."""
    noise: float | None
    """Half the 95% confidence interval of `relative`."""
    busy_verdict: str | None
    """The verdict on its busy time, where both sides have one."""
    kernel: str | None
    """The kernel that moved its busy time most, where that is slower or faster."""
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The verdicts of `compare` on two sets of runs. It shows as its table."""

    failed: bool
    """Whether a gate should fail, as it should if it is undecided."""
    undecided: str | None
    """What would settle it, if it failed only for what looks over 25% slower and may be noise."""
    whole: Change | None
    """Of profiles, the wall time of a step, or of the run where there are no steps."""
    notes: list[str]
    """What is to be said of the runs as a whole."""
    changes: list[Change]
    """Every case, in the order of the old runs, and then the added ones."""
    _rows: list[dict[str, Any]]
    _text: str
    _markdown: str
    _csv: str
    _json: str
    _html: str

    def rows(self) -> list[dict[str, Any]]:
        """The rows of its table, as dicts for `pandas.DataFrame`. See `Table.rows`."""
        return [dict(row) for row in self._rows]

    def to_markdown(self) -> str:
        """Its table in GitHub's Markdown, for the summary of a CI job."""
        return self._markdown

    def to_csv(self) -> str:
        """A header and a record for each row, with more columns than the text has."""
        return self._csv

    def to_json(self) -> str:
        """The records of `to_csv` as `rows`, beside the outcome and the `notes`."""
        return self._json

    def to_html(self) -> str:
        """Its table as a fragment of HTML."""
        return self._html

    _repr_html_ = to_html

    def __repr__(self) -> str:
        return self._text


@dataclass(frozen=True, kw_only=True)
class Race:
    """The outcome of `Bench.race`. A variant is known by its index."""

    winner: int | None
    """The fastest variant. `None` if none could be timed."""
    ties: list[int]
    """The others that could not be told from the winner, fastest first."""
    results: list[BenchResult | Exception]
    """Each variant's result, or what it raised."""

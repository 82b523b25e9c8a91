# The docstrings are the compiled module's own: see `help(timemark.Profiler)`.

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from types import TracebackType
from typing import (
    Any,
    Final,
    Generic,
    Literal,
    TypeAlias,
    TypedDict,
    TypeVar,
    final,
    type_check_only,
)

from typing_extensions import Self, Unpack

from ._values import Comparison, Conditions, DeviceInfo, KernelStats, Race, Span

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Result = TypeVar("_Result")
_Variant = TypeVar("_Variant")
_Path: TypeAlias = str | PathLike[str]
_Run: TypeAlias = Profile | Suite | BenchResult | _Path
_Work: TypeAlias = Callable[[], object]

__version__: str

@type_check_only
class _BenchOptions(TypedDict, total=False):
    bytes: float | None
    flops: float | None
    params: Mapping[str, object] | None
    cache: Literal["warm", "cold"] | None
    budget: float | None
    samples: int | tuple[int, int] | None
    warm_up: float | None
    time_kernels: bool | None
    sustained: bool | None
    ungated: bool | None
    own_queue_only: bool | None
    show_progress: bool | None

@type_check_only
class _Limits(TypedDict, total=False):
    paths: int
    depth: int
    name_bytes: int
    tracks: int
    pending: int
    open: int
    errors: int
    steps: int
    graph_ring: int
    patience: float

@type_check_only
class _CompareOptions(TypedDict, total=False):
    fail_above: str | None
    fail_above_share: float | None
    ignore_below: float | str | None
    only: str | Iterable[str] | None
    strict: bool | None
    allow_noisy: bool | None
    allow_missing: bool | None
    any_device: bool | None

@type_check_only
class _Shared:
    def __copy__(self) -> Self: ...
    def __deepcopy__(self, _memo: object = None) -> Self: ...

@type_check_only
class _Shown:
    def rows(self) -> list[dict[str, Any]]: ...
    def _repr_html_(self) -> str: ...

@type_check_only
class _Saved(_Shown, Generic[_Result]):
    @property
    def labels(self) -> dict[str, str]: ...
    def set_label(self, key: str, value: object) -> None: ...
    def save(self, path: _Path) -> Path: ...
    @staticmethod
    def load(path: _Path) -> _Result: ...
    def to_bytes(self) -> bytes: ...
    @staticmethod
    def from_bytes(data: bytes) -> _Result: ...

@final
class Queue:
    device: Final[DeviceInfo]
    def __new__(
        cls, stream: object, vendor: str | None = None, device: int | None = None
    ) -> Self: ...
    @staticmethod
    def host() -> Queue: ...
    @staticmethod
    def all() -> Queue: ...
    def mark(self) -> Mark: ...

@final
class Mark:
    def since(self, start: Mark) -> float: ...
    def try_since(self, start: Mark) -> float | None: ...

@final
class Profiler(_Shared):
    def __new__(cls, **limits: Unpack[_Limits]) -> Self: ...
    @staticmethod
    def from_env() -> Profiler: ...
    def track(self, name: str, queue: object = None) -> Track: ...
    def set_enabled(self, enabled: bool) -> None: ...
    @property
    def is_enabled(self) -> bool: ...
    def sample_every(self, steps: int) -> None: ...
    def limit_cost(self, share: float) -> None: ...
    def keep_timeline(self, spans: int) -> None: ...
    def time_to_depth(self, levels: int) -> None: ...
    def time_graphs(self, on: bool = True) -> None: ...
    def time_kernels(self, on: bool = True) -> None: ...
    def on_span(self, callback: Callable[[Span], object]) -> None: ...
    def label(self, key: str, value: object) -> None: ...
    def step(self) -> None: ...
    def collect(self) -> None: ...
    def forget(self, queue: object) -> None: ...
    def reset(self) -> None: ...
    def snapshot(self) -> Profile: ...
    def take(self) -> Profile: ...
    def finish(self) -> Profile: ...

def global_profiler() -> Profiler: ...
def region(name: str) -> Region: ...
def step() -> None: ...
def _notify(notice: int) -> None: ...
def _found_step() -> None: ...

@final
class _Hook:
    def close(self) -> None: ...
    def cancel(self) -> None: ...
    def hide_inside(self) -> bool: ...

@final
class Track(_Shared):
    def _open(self, name: str, parent: _Hook | None, is_awaited: bool, /) -> _Hook: ...
    def _open_hidden(self, name: str, /) -> _Hook | None: ...
    def _add_cost(self, ns: int) -> None: ...
    def _is_on(self) -> bool: ...
    def region(self, name: str) -> Region: ...
    def region_on(self, queue: object, name: str) -> Region: ...
    def detached(self, name: str) -> Region: ...

@final
class Region(_Shared):
    def open(self) -> Self: ...
    def close(self) -> None: ...
    def cancel(self) -> None: ...
    def next(self, name: str) -> None: ...
    def rename(self, name: str) -> None: ...
    def tag(self, tag: int) -> None: ...
    def add_bytes(self, bytes: float) -> None: ...
    def add_flops(self, flops: float) -> None: ...
    def add_items(self, items: float) -> None: ...
    def attach(self, event: object) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(
        self,
        kind: type[BaseException] | None,
        exception: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...
    def __call__(self, function: _Function) -> _Function: ...

@final
class Bench:
    def __new__(cls, queue: object = None, **options: Unpack[_BenchOptions]) -> Self: ...
    def run(
        self,
        name: str,
        work: _Work,
        *,
        setup: _Work | None = None,
        **options: Unpack[_BenchOptions],
    ) -> BenchResult: ...
    def race(
        self,
        name: str,
        variants: Iterable[_Variant],
        work: Callable[[_Variant], object],
        *,
        setup: Callable[[_Variant], object] | None = None,
        **options: Unpack[_BenchOptions],
    ) -> Race: ...

def bench(
    work: _Work,
    *,
    name: str | None = None,
    queue: object = None,
    setup: _Work | None = None,
    **options: Unpack[_BenchOptions],
) -> BenchResult: ...

@final
class BenchResult(_Shown):
    name: Final[str]
    params: Final[dict[str, str]]
    device: Final[DeviceInfo]
    time: Final[float]
    mean: Final[float]
    raw: Final[float]
    floor: Final[float | None]
    error_bar: Final[float | None]
    samples: Final[int]
    raw_samples: Final[list[float]]
    host_time: Final[float | None]
    all_queues: Final[bool]
    busy: Final[float | None]
    kernels: Final[list[KernelStats]]
    bytes_per_second: Final[float | None]
    flops_per_second: Final[float | None]
    gated: Final[bool]
    method: Final[str]
    cache: Final[str]
    sustained: Final[bool]
    stop: Final[str]
    conditions: Final[Conditions | None]
    warnings: Final[list[str]]
    def quantile(self, share: float) -> float: ...
    def _own_samples(self) -> list[float]: ...
    def _doubts(self) -> list[str]: ...

@final
class Suite(_Saved[Suite]):
    def __new__(cls, results: Iterable[BenchResult] | None = None) -> Self: ...
    def push(self, result: BenchResult) -> None: ...
    @property
    def results(self) -> list[BenchResult]: ...
    def table(self) -> Table: ...

@final
class Profile(_Saved[Profile]):
    unexplained: Final[float | None]
    budget: Final[float | None]
    cost: Final[float | None]
    steps: Final[int]
    wall: Final[float]
    is_interim: Final[bool]
    failure: Final[str | None]
    errors: Final[dict[str, int]]
    limits_passed: Final[dict[str, int]]
    def _abridged(self, most: int, cure: str) -> Table: ...
    def region(self, path: str) -> RegionStats | None: ...
    def regions(self) -> list[RegionStats]: ...
    def remainders(self) -> list[RegionStats]: ...
    def track(self, name: str) -> TrackStats | None: ...
    def tracks(self) -> list[TrackStats]: ...
    def table(
        self, view: Literal["regions", "kernels", "over_time"] = "regions", *, fold: bool = False
    ) -> Table: ...
    def save_trace(self, path: _Path) -> Path: ...

@final
class TrackStats:
    name: Final[str]
    device: Final[DeviceInfo]
    is_traced: Final[bool]
    untraced_because: Final[str | None]
    def region(self, path: str) -> RegionStats | None: ...
    def regions(self) -> list[RegionStats]: ...
    def remainders(self) -> list[RegionStats]: ...

@final
class RegionStats:
    path: Final[str]
    name: Final[str]
    depth: Final[int]
    role: Final[Literal["region", "outside", "tracing", "overlap", "start_up"]]
    method: Final[Literal["host", "marks", "stamps", "traced"] | None]
    replayed: Final[int]
    clock: Final[str | None]
    calls: Final[int]
    timed: Final[int]
    skipped: Final[int]
    open: Final[int]
    pending: Final[int]
    lost: Final[int]
    losses: Final[dict[str, int]]
    total: Final[float | None]
    is_estimate: Final[bool]
    is_partial: Final[bool]
    mean: Final[float | None]
    min: Final[float | None]
    max: Final[float | None]
    median: Final[float | None]
    p99: Final[float | None]
    host: Final[float | None]
    busy: Final[float | None]
    busy_calls: Final[int]
    idle_time: Final[float | None]
    self_busy: Final[float | None]
    self_idle_time: Final[float | None]
    self_kernels: Final[list[KernelStats]]
    idle: Final[float | None]
    kernels: Final[list[KernelStats]]
    launch_bound: Final[float | None]
    overlapped: Final[float | None]
    bytes: Final[int | None]
    flops: Final[int | None]
    items: Final[int | None]
    bytes_per_second: Final[float | None]
    flops_per_second: Final[float | None]
    items_per_second: Final[float | None]
    step_totals: Final[dict[int, float | None]]
    def quantile(self, share: float) -> float | None: ...

@final
class Table(_Shown):
    def sorted(self, by: Literal["name", "time", "calls"]) -> Table: ...
    def with_depth(self, levels: int) -> Table: ...
    def to_markdown(self) -> str: ...
    def to_csv(self) -> str: ...
    def to_json(self) -> str: ...
    def to_html(self) -> str: ...

def load(path: _Path) -> Profile | Suite: ...
def compare(
    old: _Run | Iterable[_Run], new: _Run | Iterable[_Run], **options: Unpack[_CompareOptions]
) -> Comparison: ...
def ranks(
    job: Profile | _Path | Iterable[Profile | _Path],
    view: Literal["regions", "kernels", "over_time", "by_rank"] = "regions",
    *,
    fold: bool = False,
) -> Table: ...
def _before_hard_exit(status: int) -> None: ...
def _end(failure: str | None) -> None: ...
def _run_command(arguments: Sequence[str]) -> int: ...

"""The names that PyTorch does not promise. Where one is gone, only its rows are."""

from __future__ import annotations

import atexit
import functools
import inspect
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

import torch
from torch.nn.parallel import DistributedDataParallel

Undo = Callable[[], object]
Around = Callable[..., Any]


def find(owner: Any, path: str) -> Any:
    return functools.reduce(lambda found, name: getattr(found, name, None), path.split("."), owner)


next_node_number: Callable[[], int] = find(torch.autograd, "_get_sequence_nr") or (lambda: -1)
"""The number of the next node that autograd makes on this thread."""

backward_pass: Callable[[], int] = find(torch, "_C._current_graph_task_id") or (lambda: -1)
"""The number of the backward pass that this thread is running, or -1."""


is_tracing: Callable[[], bool] = torch.compiler.is_dynamo_compiling
"""True only to Dynamo, as it reads the code."""

COMPILER, EXPORTS = vars(torch.compiler), "_is_compiling_flag"
"""Where `is_compiling` looks, which takes several calls."""


def node_number(node: Any) -> int:
    return int(node._sequence_nr()) if hasattr(node, "_sequence_nr") else -1


def is_parameter(node: Any) -> bool:
    return type(node).__name__ == "AccumulateGrad"


def after_backward(callback: Callable[[], None]) -> None:
    """From inside a backward pass, has `callback` run after its last node."""
    if queue := find(torch.autograd, "Variable._execution_engine.queue_callback"):
        _with_autograd.add(callback)
        queue(callback)


_with_autograd: weakref.WeakSet[Callable[[], None]] = weakref.WeakSet()


@atexit.register
def wait_for_autograd() -> None:
    """Autograd's thread drops a pass after `backward` has returned, and takes the GIL for our hooks.

    Were Python shutting down by then, the process would abort. The callback goes with its pass.
    """
    for _ in range(100):
        if not _with_autograd:
            return
        time.sleep(0.01)


def compiles_backward() -> bool:
    """Whether compiled autograd is on, which would trace the hooks of nodes."""
    return bool(find(vars(torch).get("_dynamo"), "compiled_autograd.compiled_autograd_enabled"))


def unwrapped(module: Any) -> Any:
    """The model inside the wrappers of `torch.compile`, DDP, FSDP and checkpoints."""
    names = ("_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module")
    children = vars(module).get("_modules")
    for name in ("module",) if isinstance(module, DistributedDataParallel) else names:
        if isinstance(children, dict) and name in children:
            return unwrapped(children[name])
    return module


def syncs_gradients(ddp: Any) -> bool:
    """Whether the backward pass of the call that DDP is about to make will all-reduce."""
    return torch.is_grad_enabled() and getattr(ddp, "require_backward_grad_sync", False)


def with_operators(call: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Makes `call` with an NVTX range for each operator. `emit_nvtx` would wait for the device."""
    try:
        # PyTorch allows one profiler, and the program's own comes first.
        is_free = not torch.autograd._profiler_enabled()
        if is_free:
            kinds = torch._C._profiler
            options = (True, False, False, False, False, kinds._ExperimentalConfig())
            config = kinds.ProfilerConfig(kinds.ProfilerState.NVTX, *options)
            torch.autograd._enable_profiler(config, set())
    except (AttributeError, RuntimeError, TypeError):
        is_free = False
    try:
        return call(*args, **kwargs)
    finally:
        if is_free:
            torch.autograd._disable_profiler()


def is_replica(module: Any) -> bool:
    return "_is_replica" in vars(module)


def has_a_batch(batches: Any) -> bool:
    """Whether a loader's iterator is known to have another."""
    try:
        return bool(batches._num_yielded < len(batches))
    except (AttributeError, NotImplementedError, TypeError):
        return False


def module_globals() -> dict[str, Any]:
    namespace: dict[str, Any] = vars(torch.nn.modules.module)
    return namespace


def module_call() -> Any:
    return find(torch.nn.Module, "_wrapped_call_impl")


def replace_module_call(body: CodeType | None) -> CodeType | None:
    """Replaces PyTorch's own body, and returns that."""
    call = module_call()
    if not (body and call and set(call.__code__.co_names) == {"_compiled_call_impl", "_call_impl"}):
        return None
    own: CodeType = call.__code__
    call.__code__ = body
    return own


def has_compiled() -> bool:
    """Whether Dynamo may have."""
    frames = sys.modules.get("torch._dynamo.convert_frame")
    return frames is not None and find(frames, "FRAME_COUNTER") != 0


def hide_from_dynamo(*modules: str) -> None:
    """After a graph break, Dynamo compiles each function that it sees run. Not these modules'."""
    frames = find(torch, "_C._dynamo.eval_frame")
    for code in (code for name in modules for code in _codes(sys.modules[name], name)):
        if hasattr(frames, "set_code_exec_strategy"):
            actions = frames._FrameAction.SKIP, frames._FrameAction.DEFAULT
            frames.set_code_exec_strategy(code, frames._FrameExecStrategy(*actions))
        elif hasattr(frames, "skip_code"):
            frames.skip_code(code)


def _codes(owner: Any, home: str) -> Iterator[CodeType]:
    if isinstance(owner, CodeType):
        yield owner
    for member in owner.co_consts if isinstance(owner, CodeType) else vars(owner).values():
        if isinstance(member, CodeType):
            yield from _codes(member, home)
        elif inspect.isfunction(member) and member.__module__ == home:
            yield from _codes(member.__code__, home)
        elif inspect.isclass(member) and member.__module__ == home:
            yield from _codes(member, home)


SEAMS = {
    "backward": ("torch.autograd", "_engine_run_backward"),
    "next batch": ("torch.utils.data.dataloader", "_BaseDataLoaderIter.__next__"),
    "compile": ("torch._dynamo.callback", "CompilationCallbackHandler.run_start_callbacks"),
    "compiled": ("torch._dynamo.callback", "CompilationCallbackHandler.run_end_callbacks"),
    "write kernel": ("torch._inductor.scheduler", "Scheduler.enter_context"),
    "run graph": ("torch._inductor.output_code", "CompiledFxGraph.__call__"),
    "load graph": ("torch._inductor.codecache", "_reload_python_module"),
}
"""The functions that get a wrapper, each with its module."""

COLLECTIVES = (
    ("all_gather", "torch.distributed.fsdp._fully_shard._fsdp_param_group", "foreach_all_gather"),
    ("reduce_scatter", "torch.distributed.fsdp._fully_shard._fsdp_param_group", "foreach_reduce"),
    ("all_gather", "torch.distributed.fsdp._flat_param", "FlatParamHandle._all_gather_flat_param"),
    ("reduce_scatter", "torch.distributed.fsdp._runtime_utils", "_reduce_grad"),
)
"""The functions of both FSDPs that get a row."""


def wrap(module: Any, path: str, around: Around) -> Undo:
    """Has `around` called with the function at `path` and its arguments, in place of that."""
    above, _, name = path.rpartition(".")
    owner, original = find(module, above) if above else module, find(module, path)
    if original is None:
        return lambda: None

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if is_tracing():
            return original(*args, **kwargs)
        return around(original, *args, **kwargs)

    def undo() -> None:
        if getattr(owner, name) is wrapper:
            setattr(owner, name, original)

    setattr(owner, name, wrapper)
    return undo


def graph_being_written() -> Any:
    """Inductor's writer of a graph's code, if that code is Python."""
    graph = torch._inductor.virtualized.V.graph
    return None if graph.cpp_wrapper or getattr(graph, "fx_wrapper", False) else graph.wrapper_code


def module_stacks(kernel: Any) -> list[list[tuple[str, Any]]]:
    """For each node whose work a kernel of Inductor's does, its modules' paths and classes."""
    parts = [part.node for part in kernel.get_nodes()]
    origins = [node for part in parts for node in part.get_origins()]
    # A library's kernel also counts its inputs' nodes as origins.
    own = [getattr(part, "fx_node", None) for part in parts if kernel.is_extern()]
    for nodes in (own, filter(_does_work, origins), origins):
        if stacks := [stack for node in nodes if (stack := _stack(node)) is not None]:
            return stacks
    return []


def _does_work(node: Any) -> bool:
    """A view is fused into whoever reads it, and equal constants are shared between modules."""
    is_view = getattr(node.target, "is_view", False) or "_unsafe_view" in str(node.target)
    return bool(node.all_input_nodes) and not is_view


def _stack(node: Any) -> list[tuple[str, Any]] | None:
    """Empty for a node of the outermost code. `None` for one that a pass of the compiler's made."""
    meta = node.meta if getattr(node, "op", None) == "call_function" else {}
    stack = meta.get("nn_module_stack") or meta.get("fwd_nn_module_stack")
    is_traced = stack or meta.get("source_fn_stack") or meta.get("fwd_source_fn_stack")
    return list((stack or {}).values()) if is_traced else None

"""PyTorch runs a GPU's backward pass on threads of its own, while the caller waits."""

import sys
import traceback


def callers() -> list[int]:
    """The threads that wait for a backward pass, if this thread is running one."""
    core = getattr(sys.modules.get("torch"), "_C", None)
    if getattr(core, "_current_graph_task_id", lambda: -1)() == -1:
        return []
    return [
        thread
        for thread, top in sys._current_frames().items()
        if any(
            frame.f_globals.get("__name__") == "torch.autograd"
            for frame, _ in traceback.walk_stack(top)
        )
    ]

"""Rows for a PyTorch program: its phases, its steps and its modules.

`timemark run` carries a copy of this folder into a Python that need not have the package. So it
imports nothing from outside itself, and only `imports` loads before PyTorch does.

    program    the phases, and the modules going forward
      calls      hears of every module's call, and leaves nothing in a model
      scopes     makes a call inside a phase or a module
      between    a model's call between a budget's bursts
      places     what each module's row is called
      backward   which module each node of autograd's came from
      steps      the optimizer, and where a step ends
      compiled   which module each of Inductor's kernels came from
    cursor     the calls that are open, over a recorder
    notices    tells the tracer of captures, and of torch.profiler
    injected   the recorder of `timemark run`
    private    all that PyTorch does not promise
"""

"""A pyopencl program with an NVTX range, which knows nothing of timemark."""

import nvtx
import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
values = bytearray(64)
buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, len(values))
source = "kernel void add(global uchar *values) { values[get_global_id(0)] += 1; }"
add = cl.Program(context, source).build().add
cl.enqueue_copy(queue, buffer, values)
for _ in range(10):
    with nvtx.annotate("adding"):
        for _ in range(3):
            add(queue, (len(values),), None, buffer)
cl.enqueue_copy(queue, values, buffer)
print(sum(values), queue.properties, len(cl.get_platforms()))
try:
    print(cl.enqueue_copy(queue, values, buffer).profile.end)
except cl.RuntimeError as refusal:
    print(refusal.code)

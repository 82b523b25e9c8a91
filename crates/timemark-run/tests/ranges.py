"""A Python program with NVTX ranges, which knows nothing of timemark."""

import multiprocessing
import sys
import threading
import time

import nvtx


def work() -> None:
    with nvtx.annotate("worker"):
        pass


def every_kind() -> None:
    for index in range(300):
        with nvtx.annotate(f"batch {index}"), nvtx.annotate("solve", domain="library"):
            nvtx.mark("a mark")
    # Domains pop apart from each other.
    nvtx.push_range("outer", domain="a")
    nvtx.push_range("inner", domain="b")
    nvtx.pop_range(domain="a")
    nvtx.pop_range(domain="b")
    nvtx.pop_range(domain="b")
    thread = threading.Thread(target=nvtx.end_range, args=[nvtx.start_range("request")])
    thread.start()
    thread.join()


def many_names() -> None:
    for first in "abcdefghij":
        for second in "abcdefghij":
            with nvtx.annotate(first + second):
                time.sleep(0.05 if first + second == "jj" else 0)


def xla() -> None:
    module = "XlaModule:#hlo_module=jit_step#"
    for outer, inner in [("XlaCompile:#module=jit_step#", "XlaPass"), (module, "Thunk")]:
        with nvtx.annotate(outer, domain="TSL"), nvtx.annotate(inner, domain="TSL"):
            pass


def child() -> None:
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    process.join()


def wait() -> None:
    work()
    print("ready", flush=True)
    time.sleep(120)


def late() -> None:
    with nvtx.annotate("early"):
        time.sleep(3)
    work()


if __name__ == "__main__":
    globals()[sys.argv[1]]()

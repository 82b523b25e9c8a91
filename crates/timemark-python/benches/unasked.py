"""What `region` and `step` cost while nothing records. It needs no GPU, and no TIMEMARK_* set."""

import statistics
import timeit

import timemark

# Short rounds, so that most pass without the thread being set aside.
CALLS = 500

if __name__ == "__main__":
    # The view's is about the cheapest `with` that Python has.
    names = {"timemark": timemark, "view": memoryview(b"")}
    for code in ("timemark.step()", "with timemark.region('forces'): pass", "with view[:]: pass"):
        rounds = timeit.repeat(code, globals=names, number=CALLS, repeat=2001)
        print(f"{code}: {statistics.median(rounds) / CALLS * 1e9:.0f} ns")

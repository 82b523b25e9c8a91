"""Bad arguments to a benchmark are refused by name, before any work runs."""

import pytest

import timemark


def never():
    pytest.fail("the work ran")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"flop": 1}, "flop is no option"),
        ({"bytes": -1}, "bytes is -1"),
        ({"flops": float("nan")}, "flops is nan"),
        ({"flops": 2**64}, "flops is 18446744073709551616"),
        ({"budget": "1s"}, "budget is '1s'; give seconds"),
        ({"cache": "hot"}, "one of warm, cold"),
        ({"samples": (1, 2, 3)}, "the least and the most"),
        ({"samples": (9, 3)}, "min <= max"),
        ({"params": ["n"]}, "names and values"),
        ({"setup": 3}, "takes functions"),
    ],
)
def test_bench(host, options, cause):
    with pytest.raises(timemark.MisuseError, match=cause):
        timemark.bench(never, queue=host, **options)


@pytest.mark.parametrize(
    "arguments",
    [{"return_mode": "sum"}, {"quantiles": [50]}, {"rep": -1}, {"warmup": float("nan")}],
)
def test_do_bench(host, arguments):
    with pytest.raises(timemark.MisuseError, match=next(iter(arguments))):
        timemark.do_bench(never, queue=host, **arguments)


def test_a_benchmark_within_a_benchmark(host):
    with pytest.raises(timemark.MisuseError, match="one at a time"):
        timemark.bench(lambda: timemark.bench(never, queue=host), queue=host)

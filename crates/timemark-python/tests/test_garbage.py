"""A callback lives as long as anything can record, and keeps nothing alive after that."""

import gc
import weakref

import timemark


class Meter:
    def __init__(self):
        self.profiler, self.paths = timemark.Profiler(), []
        self.track = self.profiler.track("cpu", timemark.Queue.host())
        self.region = self.track.region("step")
        self.profiler.on_span(self.note)

    def note(self, span):
        self.paths.append(span.path)


def test_an_object_that_hears_of_its_own_spans_is_collected():
    meters = [Meter() for _ in range(4000)]
    for meter in meters:
        meter.region.open().close()
    alive = weakref.WeakSet(meters)
    del meters, meter
    gc.collect()
    assert not alive


def test_a_region_keeps_the_callback_of_a_profiler_that_is_out_of_reach():
    meter = Meter()
    region, paths = meter.region, meter.paths
    meter = weakref.ref(meter)
    gc.collect()
    region.open().close()
    meter().profiler.finish()
    assert paths == ["step"]

"""A region's parent, under recursion, threads, generators and asyncio."""

import asyncio
import contextlib
import functools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest


def test_recursion_nests(track, calls):
    @track.region("f")
    def descend(levels):
        for _ in range(2 * bool(levels)):
            descend(levels - 1)

    descend(2)
    assert calls() == {"f": 1, "f/f": 2, "f/f/f": 4}


def test_tracks_nest_by_their_name(profiler, host, track, calls):
    with track.region("outer"), profiler.track("other", host).region("apart"):
        with profiler.track("cpu", host).region("inner"):
            pass
        with track.detached("detached"), track.region("child"):
            pass
    assert calls() == {"outer": 1, "apart": 1, "outer/inner": 1, "detached": 1, "outer/child": 1}


def test_threads_share_one_region_and_nest_apart(track, calls):
    together = threading.Barrier(4)

    @track.region("request")
    def serve(_):
        together.wait()
        for _ in range(500):
            with track.region("token"):
                pass
        together.wait()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(serve, range(8)))
    assert calls() == {"request": 8, "request/token": 4000}


def test_a_region_may_close_on_another_thread(track, calls):
    region = track.region("handed over").open()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(region.close).result()
    with track.region("after"):
        pass
    assert calls() == {"handed over": 1, "after": 1}


def test_a_resting_generator_is_no_parent(track, calls):
    @track.region("read")
    def read():
        pass

    def batches(name):
        with track.region(name):
            for _ in range(3):
                read()
                yield

    with track.region("epoch"):
        for _ in zip(batches("images"), batches("labels"), strict=True):
            with track.region("train"):
                pass
    assert calls() == {
        "epoch": 1,
        "epoch/images": 1,
        "epoch/images/read": 3,
        "epoch/labels": 1,
        "epoch/labels/read": 3,
        "epoch/train": 3,
    }


def test_a_decorated_generator_keeps_its_protocol(profiler, track, calls):
    @track.region("echo")
    def echo():
        try:
            yield (yield "first")
        except KeyError:
            return "caught"

    generator, abandoned = echo(), echo()
    assert profiler.snapshot().regions() == []
    assert (next(generator), generator.send("again"), next(abandoned)) == (
        "first",
        "again",
        "first",
    )
    with pytest.raises(StopIteration, match="caught"):
        generator.throw(KeyError())
    del abandoned
    assert calls() == {"echo": 2}


def test_a_context_manager_opens_regions_for_its_caller(track, calls):
    @contextlib.contextmanager
    def phase(name):
        with track.region(name):
            yield

    with phase("outer"), contextlib.ExitStack() as stack:
        stack.enter_context(track.region("middle"))
        with phase("inner"):
            pass
    assert calls() == {"outer": 1, "outer/middle": 1, "outer/middle/inner": 1}


def test_tasks_nest_apart_and_under_their_creator(track, calls):
    @track.region("request")
    async def serve():
        for _ in range(3):
            with track.region("token"):
                await asyncio.sleep(0)

    async def main():
        with track.region("batch"):
            await asyncio.gather(serve(), serve())
            late = asyncio.create_task(serve())
        await late

    asyncio.run(main())
    expected = {"batch/request": 2, "batch/request/token": 6, "request": 1, "request/token": 3}
    assert calls() == {"batch": 1} | expected


def test_each_task_closes_its_own_call_of_a_shared_region(profiler, track):
    shared, closed = track.region("request"), []
    profiler.on_span(lambda span: closed.append(span.tag))

    async def serve(turns):
        with shared:
            shared.tag(turns)
            for _ in range(turns):
                await asyncio.sleep(0)

    async def main():
        await asyncio.gather(serve(2), serve(1), serve(3))

    asyncio.run(main())
    profiler.finish()
    assert closed == [1, 2, 3]


def test_async_generators_and_cancelled_tasks(track, calls):
    @track.region("stream")
    async def tokens():
        for token in range(2):
            with track.region("decode"):
                await asyncio.sleep(0)
            yield token

    @track.region("stuck")
    async def stuck():
        await asyncio.Event().wait()

    @contextlib.asynccontextmanager
    async def sending():
        with track.region("send"):
            yield

    async def main():
        task = asyncio.create_task(stuck())
        async for _ in tokens():
            async with sending():
                track.region("write").open().close()
        task.cancel()

    asyncio.run(main())
    assert calls() == {"stream": 1, "stream/decode": 2, "send": 2, "send/write": 2, "stuck": 1}


def test_a_plain_wrapper_of_a_coroutine_or_a_generator_is_timed_to_its_end(profiler, track, calls):
    def logged(function):
        return functools.wraps(function)(lambda: function())

    @track.region("request")
    @logged
    async def serve():
        with track.region("wait"):
            await asyncio.sleep(0.01)
        return 7

    @track.region("read")
    @logged
    def read():
        with track.region("line"):
            yield 1

    assert (asyncio.run(serve()), list(read())) == (7, [1])
    assert calls() == {"request": 1, "request/wait": 1, "read": 1, "read/line": 1}
    assert profiler.finish().region("request").total >= 0.01


def test_each_task_closes_its_own_call_through_an_exit_stack(profiler, track):
    shared, closed = track.region("request"), []
    profiler.on_span(lambda span: closed.append(span.tag))

    async def serve(turns):
        with contextlib.ExitStack() as stack:
            stack.enter_context(shared).tag(turns)
            for _ in range(turns):
                await asyncio.sleep(0)

    async def main():
        await asyncio.gather(serve(2), serve(1), serve(3))

    asyncio.run(main())
    profiler.finish()
    assert closed == [1, 2, 3]


def test_a_region_that_a_helper_opens_is_its_tasks_alone(track, calls):
    def begin():
        return track.region("request").open()

    async def serve():
        region = begin()
        await asyncio.sleep(0)
        region.close()

    async def main():
        await asyncio.gather(serve(), serve())

    with track.region("main"):
        asyncio.run(main())
    assert calls() == {"main": 1, "main/request": 2}


def test_twenty_thousand_tasks_have_a_region_open(track, calls):
    @track.region("request")
    async def serve():
        await asyncio.sleep(0)

    async def main():
        await asyncio.gather(*(serve() for _ in range(20_000)))

    asyncio.run(main())
    assert calls() == {"request": 20_000}


def test_recursion_keeps_its_calls_apart_across_a_pause(profiler, track, calls):
    @track.region("f")
    def descend(*switches):
        if switches:
            profiler.set_enabled(switches[0])
            descend(*switches[1:])
            profiler.set_enabled(True)
            track.region("after").open().close()

    profiler.set_enabled(False)
    descend(True, False)
    assert calls() == {"f": 1, "f/after": 1, "after": 1}

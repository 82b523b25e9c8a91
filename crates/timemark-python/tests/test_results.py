import copy
import json
import pickle
from pathlib import Path

import pandas
import pytest

import timemark


def measure(work=list):
    return timemark.bench(
        work, name="<case>", queue=timemark.Queue.host(), warm_up=0, samples=(30, 30)
    )


@pytest.fixture
def profile(profiler, track):
    for _ in range(3):
        with track.region("<step>"), track.region("forces"):
            pass
        profiler.step()
    return profiler.finish()


@pytest.fixture(scope="module")
def quick_and_slow():
    """Three runs a side, whose times are set in the saved form so that noise has no say."""

    def run(time_ns):
        saved = json.loads(timemark.Suite([measure()]).to_bytes())
        (case,) = saved["suite"]["results"]
        case["samples_ns"] = [time_ns + index % 3 for index in range(30)]
        return timemark.Suite.from_bytes(json.dumps(saved).encode())

    return [[run(time_ns + index) for index in range(3)] for time_ns in (100_000, 150_000)]


@pytest.fixture(params=["profile", "result", "suite", "comparison"])
def shown(request, profile, quick_and_slow):
    return {
        "profile": profile,
        "result": measure(),
        "suite": timemark.Suite([measure()]),
        "comparison": timemark.compare(*quick_and_slow),
    }[request.param]


def test_a_result_shows_as_text_and_html(shown):
    name = "step" if isinstance(shown, timemark.Profile) else "case"
    assert f"<{name}>" in repr(shown) == str(shown)
    html = shown._repr_html_()
    assert "<table" in html and f"&lt;{name}&gt;" in html and f"<{name}>" not in html


def test_a_result_survives_pickling(shown):
    for again in (pickle.loads(pickle.dumps(shown)), copy.deepcopy(shown)):
        assert again == shown and again.rows() == shown.rows() != []


def test_the_parts_of_a_profile_survive_pickling(profile):
    track = profile.track("cpu")
    for part in (track, track.device, track.region("<step>"), profile.region("<step>/forces")):
        assert repr(pickle.loads(pickle.dumps(part))) == repr(part)


def test_rows_make_a_data_frame(profile):
    frame = pandas.DataFrame(timemark.load(profile.save("run-{rank}.json")).rows())
    row = frame.set_index("region").loc["<step>/forces"]
    assert row.calls == 3
    assert row.total_ms == pytest.approx(profile.region("<step>/forces").total * 1e3, abs=1e-6)


def test_a_table_takes_other_shapes(profile):
    table = profile.table()
    assert "forces" in table.sorted("time").to_markdown()
    assert "forces" not in table.with_depth(1).to_csv()
    assert json.loads(table.to_json())["rows"] == table.rows()
    assert "first_step" in profile.table("over_time", fold=True).rows()[0]


def test_load_tells_a_suite_from_a_profile(profile):
    suite = timemark.Suite()
    suite.push(measure())
    suite.set_label("commit", 12)
    assert timemark.load(suite.save(Path("suite.json"))) == suite
    assert suite.labels["commit"] == "12"
    assert timemark.load(profile.save("profile.json")) == profile
    with pytest.raises(timemark.FileError):
        timemark.Profile.load("suite.json")


def test_a_damaged_file_is_an_error_of_ours(profile):
    Path("cut.json").write_bytes(profile.to_bytes()[:100])
    with pytest.raises(timemark.FileError, match="cut.json") as raised:
        timemark.load("cut.json")
    assert raised.value.kind == "format"


def test_compare_takes_results_and_files(quick_and_slow):
    quick, slow = quick_and_slow
    files = [[run.save(f"{id(run)}.json") for run in side] for side in quick_and_slow]
    for sides in (quick_and_slow, files, (files[0], slow), (str(files[0][0]), slow[0].results[0])):
        comparison = timemark.compare(*sides)
        (change,) = comparison.changes
        assert comparison.failed and (change.name, change.verdict) == ("<case>", "slower")
        assert change.relative == pytest.approx(0.5, abs=0.02)
    assert not timemark.compare(slow, quick).failed
    assert not timemark.compare(quick, slow, fail_above_share=0.6).failed


def test_compare_refuses_what_it_cannot_judge(profile, quick_and_slow):
    quick = quick_and_slow[0]
    for other, cause in ((profile, "one kind"), ([], "empty"), (3, "takes profiles")):
        with pytest.raises(timemark.MisuseError, match=cause):
            timemark.compare(quick, other)
    with pytest.raises(timemark.MisuseError, match="give a number"):
        timemark.compare(quick, quick, fail_above_share="5%")


def test_a_traced_track_has_remainders_beside_its_regions():
    crates = Path(__file__).parents[2]
    profile = timemark.Profile.load(crates / "timemark-report/tests/fixtures/v3/profile.json")
    traced, _, untraced = profile.tracks()
    assert (traced.is_traced, untraced.untraced_because) == (True, "no driver")
    assert [row.role for row in traced.remainders()] == ["outside", "tracing", "overlap"]
    assert {row.role for row in profile.regions()} == {"region"}
    forward = pickle.loads(pickle.dumps(traced.region("forward")))
    assert (forward.method, forward.self_busy, forward.idle_time) == ("traced", 0.001, 0.0001)
    assert [kernel.name for kernel in forward.self_kernels] == ["add"]

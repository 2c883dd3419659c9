import json

import pytest

import paddle
from paddle import profiler


def work():
    with profiler.RecordEvent("my <block>"):
        paddle.nn.functional.softmax(paddle.ones([2, 3]))
        paddle.ones([200, 200]) @ paddle.ones([200, 200])


def test_only_the_scheduled_steps_reach_the_trace(tmp_path):
    ready = profiler.export_chrome_tracing(tmp_path, "one")
    with profiler.Profiler(scheduler=(2, 4), on_trace_ready=ready, record_shapes=True) as session:
        for _ in range(6):
            work()
            session.step(8)
    (path,) = tmp_path.iterdir()
    events = json.loads(path.read_text())["traceEvents"]
    assert [event["name"] for event in events if event["cat"] == "ProfileStep"] == ["ProfileStep#2", "ProfileStep#3"]
    assert [event["args"] for event in events if event["name"] == "softmax"] == [{"input_shapes": [[2, 3]]}] * 2
    assert sum(event["name"] == "my <block>" for event in events) == 2
    assert session.step_info().endswith("samples/s")
    assert not profiler.utils.in_profiler_mode()


def test_the_summary_lists_whole_ops_and_their_kernels(capsys):
    with profiler.Profiler(on_trace_ready=lambda session: None) as session:
        work()
    session.summary()
    names = [line[69:] for line in capsys.readouterr().out.splitlines()]
    assert {"softmax", "matmul", "gemm 1x200x200x200", "my <block>"} <= set(names)
    assert "exp" not in names


def test_what_cannot_be_measured_is_refused():
    with pytest.raises(NotImplementedError, match="profile_memory"):
        profiler.Profiler(profile_memory=True)

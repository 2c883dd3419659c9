"""The order of a pipeline's steps, played out for all its stages."""

import itertools

import pytest

from paddle.distributed.fleet.meta_parallel.pipeline_parallel import schedule


@pytest.mark.parametrize("stages", [2, 3, 4, 5])
def test_every_step_finds_its_input_and_messages_keep_their_order(stages):
    for chunks, batches in itertools.product((1, 2, 3), range(1, 14)):
        orders = [schedule(stage, stages, chunks, batches) for stage in range(stages)]
        steps = sorted(itertools.product((False, True), range(chunks), range(batches)))
        assert all(sorted(order) == steps for order in orders)
        inboxes, ran, last = {}, set(), stages * chunks - 1
        while any(orders):
            before = len(ran)
            for stage, order in enumerate(orders):
                while order:
                    is_forward, chunk, batch = order[0]
                    depth, step = chunk * stages + stage, 1 if is_forward else -1
                    assert is_forward or (True, depth, batch) in ran
                    if 0 <= depth - step <= last:
                        if not inboxes.get((stage, step)):
                            break
                        assert inboxes[stage, step].pop(0) == (depth, batch)
                    if 0 <= depth + step <= last:
                        inboxes.setdefault(((stage + step) % stages, step), []).append((depth + step, batch))
                    ran.add((is_forward, depth, batch))
                    order.pop(0)
            assert len(ran) > before, f"{chunks} runs of {batches} micro-batches are stuck"


@pytest.mark.parametrize(("chunks", "most"), [(1, 4), (2, 11), (3, 15)])
def test_the_activations_that_are_held_do_not_grow_with_the_micro_batches(chunks, most):
    for batches in (8, 64):
        assert max(itertools.accumulate(1 if step[0] else -1 for step in schedule(0, 4, chunks, batches))) == most

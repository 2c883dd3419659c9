"""Cutting a trace where it repeats itself, so that a model's layers, or a loop's passes, share one short plan."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from yuloh.core.cache import Cache
from yuloh.core.op import Op
from yuloh.graph.ir import Graph, Var
from yuloh.runtime.recording.trace import Slots, Step, Trace, inline

_SHORTEST, _LONGEST = 24, 512  # calls in a segment
_WHOLE = 96  # calls, up to which a trace is not cut
_TRIES = 48  # of later places where a call comes again
_CALL_BYTES = 256


class Form:
    """A segment's calls, at any sizes. It has `inputs` slots, then one for each result of each step."""

    plans = 0  # that were made for it at fixed sizes

    def __init__(
        self, functions: tuple[Any, ...], steps: tuple[tuple[int, Slots], ...], inputs: int, outputs: Slots
    ) -> None:
        self.functions = functions  # of its distinct calls
        self.steps = steps  # each is the number of a call, and the slots that it reads
        self.inputs = inputs
        self.outputs = outputs
        last_reader = {slot: index for index, (_, reads) in enumerate(steps) for slot in reads if slot not in outputs}
        self.dying: list[list[int]] = [[] for _ in steps]
        for slot, index in last_reader.items():
            self.dying[index].append(slot)

    def graph(self, callees: Sequence[Graph]) -> Graph:
        """All its steps, given the graph of each distinct call."""
        graph, values = Graph(), dict[int, Var]()
        slot = self.inputs
        for number, reads in self.steps:
            for read, var in zip(reads, callees[number].inputs, strict=True):
                if read not in values:
                    values[read] = Var(var.spec)
            for result in inline(graph, callees[number], [values[read] for read in reads]):
                values[slot], slot = result, slot + 1
        graph.inputs = [values[slot] for slot in range(self.inputs)]
        graph.outputs = [values[slot] for slot in self.outputs]
        return graph


class Segment(NamedTuple):
    """A form's place in a trace."""

    form: Form
    calls: tuple[int, ...]  # among the trace's distinct ones
    inputs: Slots
    outputs: Slots
    targets: tuple[int | None, ...] | None  # for each output, the operand that it may overwrite
    dying: Slots  # inputs that nothing reads later


FORMS: Cache[Form] = Cache(16 << 20, lambda form: _CALL_BYTES * len(form.steps))
_SPLITS: Cache[tuple[list[Segment], int]] = Cache(32 << 20, lambda entry: 2 * _CALL_BYTES * (entry[1] + 4))


def segments_of(trace: Trace) -> tuple[list[Any], list[Segment]]:
    """The distinct calls, and the segments that compute the outputs."""
    calls = list(dict.fromkeys(trace.calls))
    numbers = tuple(map(dict(zip(calls, itertools.count())).__getitem__, trace.calls))
    key = numbers, tuple([(call.function, len(call.results), call.is_cheap) for call in calls]), *trace[1:]
    return calls, _SPLITS.kept(key, lambda: (_split(trace, numbers), len(numbers)))[0]


def _cuts(numbers: Sequence[int]) -> list[int]:
    """Where each segment starts, and where the last ends."""
    count, cuts, at = len(numbers), [0], 0
    following, seen = [count] * count, dict[int, int]()
    for index in reversed(range(count)):
        following[index], seen[numbers[index]] = seen.get(numbers[index], count), index
    while count > _WHOLE and at < count:
        period = _period(numbers, following, at)
        if period is None:
            at += 1
            cuts += [at] * (at - cuts[-1] == _LONGEST)
            continue
        first = numbers[at : at + period]
        cuts.append(at)
        while numbers[at : at + period] == first:
            at += period
            cuts.append(at)
    return list(dict.fromkeys([*cuts, count]))


def _period(numbers: Sequence[int], following: list[int], start: int) -> int | None:
    """The length of a stretch from `start` that comes twice in a row."""
    again = start
    for _ in range(_TRIES):
        again = following[again]
        length = -(-_SHORTEST // (again - start)) * (again - start)
        middle, end = start + length, start + 2 * length
        if length > _LONGEST or again == len(numbers):
            return None
        if end <= len(numbers) and numbers[middle - 1] == numbers[end - 1]:
            if numbers[start:middle] == numbers[middle:end]:
                return length
    return None


def _split(trace: Trace, numbers: Sequence[int]) -> list[Segment]:
    """A view costs nothing, so it is taken again in each segment that reads it. So is a cheap activation."""
    needed, kept = trace.needed(), set(trace.outputs)
    # That of a gradient stays with the product that may as well compute it transposed.
    gradients = {slot for step in needed if _is_backward(trace, step) for slot in step.results}
    views = {step.results[0]: step for step in needed if trace.calls[step.position].is_view}
    views = {slot: step for slot, step in views.items() if slot not in kept and step.reads[0] not in gradients}
    steps = [step for step in needed if step.results[0] not in views]
    cuts = _cuts([numbers[step.position] for step in steps])
    stretches = [steps[start:end] for start, end in itertools.pairwise(cuts)]
    repeated = views | _recomputed(trace, [_with_sources(stretch, views) for stretch in stretches])
    targets = dict(zip(trace.outputs[::-1], trace.targets[::-1]))
    segments: list[Segment] = []
    for stretch in reversed(stretches):
        own = _with_sources([step for step in stretch if step.results[0] not in repeated], repeated)
        if not own:
            continue
        made = [slot for step in own for slot in step.results]
        read = dict.fromkeys([slot for step in own for slot in step.reads])
        inputs = tuple(itertools.filterfalse(set(made).__contains__, read))
        outputs = tuple([slot for slot in made if slot in kept])
        local = dict(zip((*inputs, *made), itertools.count()))
        calls = {numbers[step.position]: trace.calls[step.position].function for step in own}
        renumbered = dict(zip(calls, itertools.count()))
        fields = (
            tuple(calls.values()),
            tuple([(renumbered[numbers[step.position]], tuple(map(local.__getitem__, step.reads))) for step in own]),
            len(inputs),
            tuple(map(local.__getitem__, outputs)),
        )
        counts = tuple([len(step.results) for step in own])
        form = FORMS.get((fields, counts)) or FORMS.put((fields, counts), Form(*fields))
        into = tuple(map(targets.get, outputs))
        dying = tuple([slot for slot in inputs if slot not in kept])
        segments.append(Segment(form, tuple(calls), inputs, outputs, into if any(into) else None, dying))
        kept.update(inputs)
    return segments[::-1]


def _is_backward(trace: Trace, step: Step) -> bool:
    return not isinstance(trace.calls[step.position].function, Op)


def _recomputed(trace: Trace, stretches: Sequence[Sequence[Step]]) -> dict[int, Step]:
    """The cheap steps whose result would be kept only for the backward pass, which keeps their operands anyway."""
    makers: dict[int, tuple[int, Step]] = {}
    last_read: dict[int, int] = {}
    stored = {*trace.outputs}
    for number, stretch in enumerate(stretches):
        has_gradients = any(_is_backward(trace, step) for step in stretch)
        for step in stretch:
            for slot in step.reads:
                last_read[slot] = number
                if slot in makers and makers[slot][0] != number and not has_gradients:
                    stored.add(slot)
            if trace.calls[step.position].is_cheap:
                makers[step.results[0]] = number, step
    found: dict[int, Step] = {}
    written, chained = set(trace.targets), set[int]()  # what is recomputed from the recomputed ends a chain
    for slot, (number, step) in makers.items():
        last = last_read.get(slot, number)
        are_there = all(last_read[x] >= last and x not in written and x not in chained for x in step.reads)
        if slot not in stored and last > number and are_there:
            if not found.keys().isdisjoint(step.reads):
                chained.add(slot)
            found[slot] = step
    return found


def _with_sources(steps: Sequence[Step], repeated: dict[int, Step]) -> list[Step]:
    """The steps, each after those among `repeated` that it reads from."""
    found: dict[int, Step] = {}
    for step in steps:
        waiting = [step]
        while waiting:
            missing = [repeated[x] for x in waiting[-1].reads if x in repeated and repeated[x].position not in found]
            if missing:
                waiting += reversed(missing)
            else:
                found.setdefault(waiting[-1].position, waiting.pop())
    return list(found.values())

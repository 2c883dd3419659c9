"""Planning once for many sizes. A template is a planner's work, traced, and written out as one straight function."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from yuloh.core.cache import Cache
from yuloh.core.dtypes import DType
from yuloh.core.kernels import define
from yuloh.core.spec import Spec
from yuloh.core.traced import MARK, Deferred, Slack, Trace, Traced

_TRACING_COSTS = 3  # as much as planning this many times
_MOST_TEMPLATES = 24  # in a family
_REACH = 4  # a template with slack serves sizes within this factor of those that it was traced at
_LINE_BYTES = 100
_NUMBERS = (float, complex, np.generic)
_ATOMS = frozenset([str, type(None), DType])
_BOOLS = (bool, False), (bool, True)


class _Template:
    """`bind` takes all the sizes of a family's arguments, and returns the outcome or None if a guard fails."""

    def __init__(
        self, build: Callable[..., Any], arguments: tuple[Any, ...], sizes: list[int], varying: set[int], slack: Slack
    ) -> None:
        trace, inputs = Trace(slack), dict[int, Traced]()
        tests, given = [], list[Any]()
        for position, size in enumerate(sizes):
            if position not in varying:
                tests.append(f"s{position} != {size}")
            elif size in inputs:  # sizes that are equal now are likely to stay so
                tests.append(f"s{position} != {inputs[size].name}")
            else:
                inputs[size] = trace.size(f"s{position}", size)
                if slack:
                    tests.append(f"not {abs(size) // _REACH} <= abs(s{position}) <= {abs(size) * _REACH}")
            given.append(inputs[size] if position in varying else size)
        try:
            writer = _Writer()
            returned = writer.source(build(*_with_sizes(arguments, iter(given))))
            lines = [f"if {test}: return" for test in tests] + _live(trace, writer.reads)
        finally:
            trace.close()
        lines += [*writer.lines, f"return ({returned},)"]
        head = f"def bind({', '.join([f's{position}' for position in range(len(sizes))])}):"
        self.bind: Callable[..., tuple[Any] | None] = define("\n    ".join([head, *lines]), writer.scope)["bind"]
        self.nbytes = _LINE_BYTES * (len(lines) + len(writer.scope)) + 4 * sum(map(len, writer.lines))


def _live(trace: Trace, reads: set[str]) -> list[str]:
    """The guards, and the values that they or the outcome depend on."""
    lines = []
    for name, expression, used in reversed(trace.lines):
        if name is None or name in reads:
            reads.update(used)
            lines.append(f"if not {expression}: return" if name is None else f"{name} = {expression}")
    return lines[::-1]


class _Writer:
    """Source that builds an outcome again. It holds only names made here; whatever has no traced part is shared."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.reads: set[str] = set()
        self.scope: dict[str, Any] = {"new": tuple.__new__}
        self._names: dict[Any, str] = {}

    def source(self, value: Any) -> str:
        return self._changing(value) or self._constant(value)

    def _constant(self, value: Any) -> str:
        if type(value) is int or value is None:
            return str(value)
        name = f"c{id(value)}"
        self.scope[name] = value
        return name

    def _named(self, identity: Any, expression: str) -> str:
        if identity not in self._names:
            self._names[identity] = f"d{len(self.lines)}"
            self.lines.append(f"{self._names[identity]} = {expression}")
        return self._names[identity]

    def _items(self, values: Any) -> list[str] | None:
        found = [self._changing(value) for value in values]
        return [each or self._constant(value) for each, value in zip(found, values)] if any(found) else None

    def _changing(self, value: Any) -> str | None:
        kind = type(value)
        if kind is Traced:
            self.reads.add(value.name)
            return value.name  # type: ignore[no-any-return]
        if kind is Deferred:
            if value in self._names:
                return self._names[value]
            return self._named(
                value, f"{self._constant(value.function)}({', '.join(map(self.source, value.arguments))})"
            )
        if kind is str and MARK in value:
            parts = value.split(MARK)
            self.reads.update(parts[1::2])
            pattern = "%s".join([part.replace("%", "%%") for part in parts[::2]])
            return f"{self._constant(pattern)} % ({', '.join(parts[1::2])},)"
        if kind is dict and (items := self._items(list(value.values()))):
            return f"{{{', '.join([f'{self._constant(key)}: {item}' for key, item in zip(value, items)])}}}"
        if kind is not dict and isinstance(value, (tuple, list)) and (items := self._items(value)):
            if kind is list:
                return f"[{', '.join(items)}]"
            made = f"({', '.join(items)},)" if kind is tuple else f"new({self._constant(kind)}, ({', '.join(items)},))"
            return self._named(made, made)
        return None


def _flatten(values: tuple[Any, ...], form: list[Any], sizes: list[int]) -> None:
    """Part nested tuples into their sizes and all the rest. 0, 1 and -1 are no sizes, as code treats them apart."""
    for value in values:
        kind = type(value)
        if kind is int:
            if value > 1 or value < -1:
                sizes.append(value)
                value = int
            form.append(value)
        elif kind in _ATOMS:
            form.append(value)
        elif kind is Spec:  # the commonest tuple, without two calls
            form.append(Spec)
            for size in value[0]:
                if type(size) is int and size > 1:
                    sizes.append(size)
                    size = int
                form.append(size)
            form.append(value[1])
        elif kind is bool:
            form.append(_BOOLS[value])
        elif isinstance(value, tuple):
            form.append(kind)
            _flatten(value, form, sizes)
            form.append(...)
        else:  # 1, 1.0 and True are equal, as are 0.0 and -0.0
            form.append((kind, repr(value) if isinstance(value, _NUMBERS) else value))


def _with_sizes(values: tuple[Any, ...], sizes: Iterator[Any]) -> tuple[Any, ...]:
    return tuple.__new__(
        type(values),
        [
            _with_sizes(value, sizes)
            if isinstance(value, tuple)
            else next(sizes)
            if type(value) is int and abs(value) > 1
            else value
            for value in values
        ],
    )


class _Family:
    """The calls of one function whose arguments differ only in their sizes."""

    def __init__(self, sizes: list[int]) -> None:
        self.first = sizes
        self.varying: set[int] = set()
        self.templates: list[_Template] = []  # the last one used comes first
        self.credit = 0  # plans made or saved since the last trace
        self.price = _TRACING_COSTS  # which grows with each template

    @property
    def nbytes(self) -> int:
        return 1024 + sum([template.nbytes for template in self.templates])


class Templates:
    """Runs planners. One whose sizes keep changing is traced, and from then on its template does the work.

    Without `slack`, a template gives just what its planner would. Slack is for plans of many ops, in which choices
    combine in too many ways; these are also traced ever more rarely.
    """

    def __init__(self, budget: int, slack: Slack = Slack.NONE) -> None:
        self.slack = slack
        self.families: Cache[_Family] = Cache(budget, lambda family: family.nbytes)

    def outcome(self, identity: Hashable, build: Callable[..., Any], *arguments: Any, insists: bool = True) -> Any:
        """`build(*arguments)`, which `identity` and the arguments must determine. They are nested tuples of hashables.

        The outcome may hold sizes in nested tuples, lists and dicts, in text, and in calls that were `deferred`.
        Unless the caller `insists`, it is None where it would be built for these sizes alone.
        """
        form, sizes = [identity], list[int]()
        _flatten(arguments, form, sizes)
        key = tuple(form)
        family = self.families.get(key) or self.families.put(key, _Family(sizes))
        templates = family.templates
        for template in templates:
            found = template.bind(*sizes)
            if found is not None:
                if not self.slack:
                    family.credit, family.price = family.credit + 1, _TRACING_COSTS
                if template is not templates[0]:
                    family.templates = [template, *[other for other in templates if other is not template]]
                return found[0]
        family.credit += 1
        family.varying |= {position for position, size in enumerate(sizes) if size != family.first[position]}
        if family.credit <= family.price or not family.varying:
            return build(*arguments) if insists else None
        family.credit = min(family.credit - family.price, 4 * _TRACING_COSTS)
        family.price *= 2 if insists else 4  # a miss that makes no plan costs little
        try:
            template = _Template(build, arguments, sizes, set(family.varying), self.slack)
        except Exception as error:  # either the call is wrong, and its error must show plain numbers, or it needs ints
            outcome = build(*arguments)
            self.note_untraceable(error)
            return outcome
        family.templates = [template, *templates[: _MOST_TEMPLATES - 1]]
        self.families.charge(template.nbytes)
        found = template.bind(*sizes)
        assert found is not None, "a template refuses the sizes that it was traced at"
        return found[0]

    def note_untraceable(self, error: Exception) -> None:
        """It only costs time. The tests make it an error."""

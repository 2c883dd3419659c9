"""Seeding, and saving the state of, the generator behind every random op."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from paddle.base.places import Place, as_place
from yuloh.core import plugins, random


class GeneratorState(NamedTuple):
    seed: int
    offset: int

    def current_seed(self) -> int:
        return self.seed


class Generator:
    """The generator of `device`. All devices share one."""

    def __init__(self, device: Any = None) -> None:
        self.device: Place = as_place(device)

    def manual_seed(self, seed: int) -> Generator:
        random.DEFAULT.seed(operator.index(seed))
        return self

    def initial_seed(self) -> int:
        return random.DEFAULT.state[0]

    def seed(self) -> int:
        """Reseed from the system's entropy, and return the seed."""
        return self.manual_seed(random.Generator().state[0]).initial_seed()

    def random(self) -> int:
        return int(random.words(random.DEFAULT.next_key(lambda key: 1), 0, 1)[0])

    def get_state(self) -> GeneratorState:
        return GeneratorState(*random.DEFAULT.state)

    def set_state(self, state: GeneratorState) -> None:
        seed, offset = state
        random.DEFAULT.state = (operator.index(seed), operator.index(offset))


def seed(seed: int) -> Generator:
    """Make the random numbers that follow repeatable. On the CPU, most are those that Paddle draws."""
    return Generator("cpu").manual_seed(int(seed))


manual_seed = _manual_program_seed = seed


def get_rng_state(device: Any = None) -> list[GeneratorState]:
    return [Generator(device).get_state()]


def set_rng_state(state_list: Sequence[GeneratorState], device: Any = None) -> None:
    if len(state_list) != 1:
        raise ValueError(f"set_rng_state: takes the list of one state that get_rng_state gave, not {len(state_list)}")
    Generator(device).set_state(state_list[0])


def get_cuda_rng_state() -> list[GeneratorState]:
    """One state for each GPU. They are all that of the one generator."""
    return get_rng_state("cpu") * plugins.count("gpu")


def set_cuda_rng_state(state_list: Sequence[GeneratorState]) -> None:
    if len(state_list) != (count := plugins.count("gpu")):
        raise ValueError(f"set_cuda_rng_state: got {len(state_list)} states, and there are {count} GPUs")
    if count:
        set_rng_state([state_list[plugins.own_gpu() % count]], "cpu")

"""The best tags under a linear-chain CRF."""

from __future__ import annotations

from paddle.base.arguments import Name
from paddle.nn.layer.layers import Layer
from yuloh.core.tensor import Tensor
from yuloh.ops import sequence


def viterbi_decode(
    potentials: Tensor, transition_params: Tensor, lengths: Tensor, include_bos_eos_tag: bool = True, name: Name = None
) -> tuple[Tensor, Tensor]:
    """Each sequence's best score, and its tags. `potentials` is [batch, length, tags].

    With `include_bos_eos_tag`, the last row of `transition_params` scores the first tag, and the one before the last.

    >>> potentials, moves = paddle.to_tensor([[[2.0, 0.0], [0.0, 1.0]]]), paddle.to_tensor([[0.0, -9.0], [0.0, 0.0]])
    >>> paddle.text.viterbi_decode(potentials, moves, paddle.to_tensor([2]), False)[1].tolist()
    [[0, 0]]
    """
    return sequence.viterbi_decode(potentials, transition_params, lengths, include_bos_eos_tag=include_bos_eos_tag)


class ViterbiDecoder(Layer):
    """`viterbi_decode` with fixed `transitions`."""

    def __init__(self, transitions: Tensor, include_bos_eos_tag: bool = True, name: Name = None) -> None:
        super().__init__()
        self.transitions, self.include_bos_eos_tag, self.name = transitions, include_bos_eos_tag, name

    def forward(self, potentials: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        return viterbi_decode(potentials, self.transitions, lengths, self.include_bos_eos_tag)

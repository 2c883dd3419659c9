import numpy as np
import pytest
from kernel_checks import graph_of

from yuloh.core import dtypes
from yuloh.core.spec import Spec
from yuloh.graph import inspection
from yuloh.graph.ir import Var
from yuloh.graph.rewrite import Pass
from yuloh.ops import elementwise as ew

X = np.ones(3, np.float32)


def test_a_rule_sees_rewritten_inputs_and_its_name_is_printed(capsys):
    signs = Pass("signs")

    @signs.rule(ew.negative)
    def cancel_negations(rewriter, node):
        inner = rewriter.producer(node.inputs[0], ew.negative)
        return inner and inner.inputs[0]

    graph = graph_of(lambda x: ew.exp(ew.negative(-ew.negative(-ew.tanh(x)))), [X])
    with inspection.listening(inspection.print_stage):
        result, _, fired = signs(graph)
    assert [node.op for node in result.nodes] == [ew.tanh, ew.exp] and fired == {"cancel_negations": 2}
    assert len(graph.nodes) == 6
    assert capsys.readouterr().err == f"== signs (cancel_negations x2)\n{result}\n"


@pytest.mark.parametrize(
    ("replace", "message"),
    [
        (lambda rewriter, node: Var(node.specs[0]), "reads what is not yet defined"),
        (lambda rewriter, node: rewriter.emit(ew.abs, *node.inputs, result=Spec((4,), dtypes.float32)), "gives"),
    ],
)
def test_the_verifier_names_the_pass_that_broke_a_graph(replace, message):
    faulty = Pass("faulty")
    faulty.rule(ew.tanh)(replace)
    with pytest.raises(AssertionError, match=f"after faulty.*{message}"):
        faulty(graph_of(lambda x: ew.exp(ew.tanh(x)), [X]))

"""jieba tags Chinese with a trained fluid 1.x program: LoD feeds, two bidirectional GRUs and a CRF.

Paddle 3.3.1 has no fluid and fails this job. It is recorded on Paddle 1.8.5, so it, `_report` and `_offline`
must stay valid on Python 3.8.
"""

import jieba.posseg
import numpy as np
from _report import report, sampled

import paddle  # Without it jieba would run pip.

SENTENCES = [
    "张明昨天在上海图书馆借了三本历史书",
    "这艘小船靠一支长橹慢慢摇过了长江",
    "2019年春天，浙江大学的学生参观了杭州的茶叶市场。",
    "请把12箱绿茶送到南京路88号",
    "好",
]

if hasattr(paddle, "enable_static"):
    paddle.enable_static()

# jieba.enable_paddle() would hide an ImportError here and fall back to a dictionary.
from jieba.lac_small import predict  # noqa: E402

jieba.enable_paddle()
tagged = [" ".join(map(str, jieba.posseg.cut(sentence, use_paddle=True))) for sentence in SENTENCES]

# All the sentences as one ragged batch: no state may pass from one to the next.
ids = [predict.dataset.get_vars(sentence) for sentence in SENTENCES]
words = paddle.fluid.create_lod_tensor(ids, [[len(row) for row in ids]], predict.place)
program = predict.infer_program
emission = next(op for op in program.global_block().ops if op.type == "crf_decoding").input("Emission")[0]
fetches = [predict.infer_ret["crf_decode"], emission]
labels, scores = predict.exe.run(program, {"words": words}, fetches, return_numpy=False)
report(
    tagged=tagged,
    parameters=sorted(parameter.name for parameter in program.all_parameters()),
    offsets=labels.lod(),
    labels=" ".join(map(str, np.array(labels).ravel())),
    scores=sampled(np.array(scores)),
)

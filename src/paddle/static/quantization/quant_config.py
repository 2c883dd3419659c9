"""The ops whose operands can be rounded, by their legacy names."""

SUPPORT_WEIGHT_QUANTIZATION_OP_DICT = dict.fromkeys(
    ("conv2d", "depthwise_conv2d", "conv2d_transpose", "mul", "matmul", "matmul_v2")
)
SUPPORT_ACT_QUANTIZATION_OP_DICT = dict.fromkeys(
    """
    mul matmul matmul_v2 pool2d elementwise_add elementwise_sub elementwise_mul concat split stack softmax relu relu6
    leaky_relu tanh sigmoid swish gelu hard_swish hard_sigmoid nearest_interp_v2 bilinear_interp_v2
    """.split()
)
SUPPORT_QUANTIZATION_OP_DICT = SUPPORT_WEIGHT_QUANTIZATION_OP_DICT | SUPPORT_ACT_QUANTIZATION_OP_DICT

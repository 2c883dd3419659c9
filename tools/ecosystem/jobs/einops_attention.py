"""einops builds patch attention from its Paddle layers and functions; check values and gradients."""

import einops
from _report import close, report, sampled
from _weights import gradient_norms, normal, seed_weights
from einops.layers.paddle import EinMix, Rearrange, Reduce

import paddle

embed = paddle.nn.Sequential(
    Rearrange("b c (h p) (w q) -> b (h w) (p q c)", p=4, q=4),
    EinMix("b n i -> b n o", weight_shape="i o", bias_shape="o", i=48, o=72),
    paddle.nn.LayerNorm(72),
)
seed_weights(embed)
images = paddle.to_tensor(normal("images", 2, 3, 16, 12), stop_gradient=False)

tokens = embed(images)
summary = einops.repeat(Reduce("b n d -> b d", "mean")(tokens), "b d -> b copies d", copies=2)
tokens, layout = einops.pack([summary, tokens], "b * d")
query, key, value = einops.rearrange(tokens, "b n (part head d) -> part b head n d", part=3, head=4)
weights = paddle.nn.functional.softmax(einops.einsum(query, key, "b h i d, b h j d -> b h i j") / 6**0.5)
mixed = einops.rearrange(weights @ value, "b head n d -> b n (head d)")
summary, patches = einops.unpack(mixed, layout, "b * d")
pooled = {how: einops.reduce(patches, "b (n two) d -> b n", how, two=2) for how in ("max", "min", "sum", "mean")}
(sum(part.square().mean() for part in pooled.values()) + summary.mean()).backward()

report(
    shape=einops.parse_shape(patches, "batch patches width"),
    patches=sampled(patches.numpy()),
    **{how: close(part.numpy()) for how, part in pooled.items()},
    image_gradient=sampled(images.grad.numpy()),
    gradient_norms=close(gradient_norms(embed)),
)

"""More networks for both APIs, written the way the packages built on Paddle write theirs."""

from __future__ import annotations

from typing import Any

import numpy as np
from models import Models


class Networks(Models):
    def cat(self, parts: list[Any], axis: int) -> Any:
        return (self.lib.cat if self.is_torch else self.lib.concat)(parts, axis)

    def cast(self, x: Any, dtype: str) -> Any:
        return x.to(getattr(self.lib, dtype)) if self.is_torch else x.astype(dtype)

    def conv(
        self,
        inputs: int,
        outputs: int,
        size: int,
        stride: int = 1,
        padding: int | None = None,
        *,
        kind: str = "Conv2D",
        groups: int = 1,
    ) -> Any:
        torch_names = {"Conv1D": "Conv1d", "Conv2D": "Conv2d", "Conv3D": "Conv3d", "Conv2DTranspose": "ConvTranspose2d"}
        make = getattr(self.nn, torch_names[kind] if self.is_torch else kind)
        layer = make(inputs, outputs, size, stride, size // 2 if padding is None else padding, groups=groups)
        self._draw(layer.weight, layer.weight.shape, int(np.prod(layer.weight.shape)) // outputs)
        self._draw(layer.bias, (outputs,), 100)
        return layer

    def embedding(self, rows: int, width: int, sparse: bool = False) -> Any:
        layer = self.nn.Embedding(rows, width, sparse=sparse)
        self._draw(layer.weight, (rows, width), width)
        return layer

    def function(self, body: Any) -> Any:
        return self._joined(lambda self, x: body(x))

    def _pre_norm(self, depth: int, width: int, heads: int) -> list[Any]:
        layers = []
        for _ in range(depth):
            feed_forward = [self.linear(width, 4 * width), self.nn.GELU(), self.linear(4 * width, width)]
            layers += [self._residual([self.nn.LayerNorm(width), self._attention(width, heads)])]
            layers += [self._residual([self.nn.LayerNorm(width), *feed_forward])]
        return [*layers, self.nn.LayerNorm(width), self.function(lambda x: x.mean(1)), self.linear(width, 10)]

    def whisper(self) -> Any:
        """The encoder of Whisper tiny: attention over 1,500 frames."""
        front = [
            self.conv(80, 384, 3, kind="Conv1D"),
            self.nn.GELU(),
            self.conv(384, 384, 3, 2, kind="Conv1D"),
            self.nn.GELU(),
        ]
        return self.nn.Sequential(
            *front, self.function(lambda x: self._permute(x, [0, 2, 1])), *self._pre_norm(4, 384, 6)
        )

    def yolo(self) -> Any:
        """A CSP backbone with an upsampling neck, at the widths of the smallest detectors."""
        cat, functional = self.cat, self.nn.functional

        def unit(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> Any:
            return self.nn.Sequential(self.conv_bn(inputs, outputs, size, stride), self.function(functional.silu))

        def csp(inputs: int, outputs: int) -> Any:
            half = outputs // 2

            def forward(self: Any, x: Any) -> Any:
                kept, worked = self.enter(x).chunk(2, 1)
                return self.leave(cat([kept, worked, self.inner(worked)], 1))

            inner = self._residual([unit(half, half, 3), unit(half, half, 3)])
            return self._joined(forward, enter=unit(inputs, outputs), inner=inner, leave=unit(3 * half, outputs))

        def forward(self: Any, x: Any) -> Any:
            fine = self.fine(x)
            middle = self.middle(fine)
            coarse = self.coarse(middle)
            pooled = functional.max_pool2d(coarse, 5, 1, 2)
            coarse = self.pyramid(cat([coarse, pooled, functional.max_pool2d(pooled, 5, 1, 2)], 1))
            middle = self.up_middle(cat([functional.interpolate(coarse, scale_factor=2), middle], 1))
            return self.head(self.up_fine(cat([functional.interpolate(middle, scale_factor=2), fine], 1)))

        stage = lambda width: self.nn.Sequential(unit(width // 2, width, 3, 2), csp(width, width))  # noqa: E731
        return self._joined(
            forward,
            fine=self.nn.Sequential(unit(3, 16, 3, 2), stage(32), stage(64)),
            middle=stage(128),
            coarse=stage(256),
            pyramid=unit(768, 256),
            up_middle=csp(384, 128),
            up_fine=csp(192, 64),
            head=self.conv(64, 84, 1),
        )

    def speller(self) -> Any:
        """An attention decoder of 200 steps, as in table recognition. A tensor ends its loop."""
        lib, cat, softmax = self.lib, self.cat, self.nn.functional.softmax

        def forward(self: Any, x: Any) -> Any:
            keys, state = self.key(x), lib.zeros([1, 256])
            total, left = lib.zeros([1, 50]), x[0, 0, 0] * 0 + 200
            while left > 0:
                weights = softmax(self.score(lib.tanh(keys + self.query(state)[:, None])), 1)
                read = cat([(weights * x).sum(1), state], 1)
                gate = lib.nn.functional.sigmoid(self.gate(read))
                state = gate * state + (1 - gate) * lib.tanh(self.fresh(read))
                total, left = total + softmax(self.head(state), 1), left - 1
            return total

        shapes = {
            "key": (96, 256),
            "query": (256, 256),
            "score": (256, 1),
            "gate": (352, 256),
            "fresh": (352, 256),
            "head": (256, 50),
        }
        return self._joined(forward, **{name: self.linear(*shape) for name, shape in shapes.items()})

    def unet(self) -> Any:
        """A diffusion model's U-Net: group norms, skips and transposed convolutions."""
        cat, silu = self.cat, self.nn.functional.silu

        def block(inputs: int, outputs: int) -> Any:
            half = lambda width: [self.conv(width, outputs, 3), self.nn.GroupNorm(8, outputs), self.function(silu)]  # noqa: E731
            return self.nn.Sequential(*half(inputs), *half(outputs))

        def level(width: int, depth: int) -> Any:
            inner = [level(2 * width, depth - 1)] if depth else []
            below = [self.conv(width, width, 3, 2), block(width, 2 * width), *inner]
            below += [self.conv(2 * width, width, 2, 2, 0, kind="Conv2DTranspose")]
            forward = lambda self, x: self.merge(cat([x, self.below(x)], 1))  # noqa: E731
            return self._joined(forward, below=self.nn.Sequential(*below), merge=block(2 * width, width))

        return self._classifier([block(3, 32), level(32, 2)], 32)

    def llama(self, depth: int = 30, width: int = 576, heads: int = 9, shared: int = 3, hidden: int = 1536) -> Any:
        """SmolLM2-135M's shape. `forward(tokens, caches)` returns the logits, and lengthens each cache."""
        lib, cat, cast, permute, size = self.lib, self.cat, self.cast, self._permute, width // heads
        angles = np.outer(np.arange(4096), 10000.0 ** (-np.arange(0, size, 2) / size))
        table = self.tensor(np.tile([np.cos(angles), np.sin(angles)], 2).astype(np.float32))

        def plain(inputs: int, outputs: int) -> Any:
            layer = self.nn.Linear(inputs, outputs, **{"bias" if self.is_torch else "bias_attr": False})
            self._draw(layer.weight, (inputs, outputs), inputs, transpose=True)
            return layer

        def name_of(x: Any) -> str:
            return str(x.dtype).rpartition(".")[2].lower()

        def rms_norm(x: Any) -> Any:
            wide = cast(x, "float32")
            return cast(wide * lib.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5), name_of(x))

        def block(self: Any, x: Any, cos: Any, sin: Any, mask: Any, cache: list[Any]) -> Any:
            batch, length, _ = x.shape
            normed = rms_norm(x)
            q, k, v = (
                permute(f(normed).reshape([batch, length, -1, size]), [0, 2, 1, 3]) for f in (self.q, self.k, self.v)
            )
            q, k = (t * cos + cat([-t[..., size // 2 :], t[..., : size // 2]], -1) * sin for t in (q, k))
            cache[:] = k, v = [cat(pair, 2) for pair in zip(cache, (k, v))] if cache else (k, v)
            k, v = (
                t[:, :, None].expand([batch, shared, heads // shared, t.shape[2], size]).flatten(1, 2) for t in (k, v)
            )
            scores = q @ permute(k, [0, 1, 3, 2]) * size**-0.5 + mask
            weights = cast(lib.nn.functional.softmax(cast(scores, "float32"), -1), name_of(x))
            x = x + self.out(permute(weights @ v, [0, 2, 1, 3]).reshape([batch, length, width]))
            normed = rms_norm(x)
            return x + self.down(lib.nn.functional.silu(self.gate(normed)) * self.up(normed))

        def forward(self: Any, tokens: Any, caches: list[list[Any]]) -> Any:
            seen, length = caches[0][0].shape[2] if caches[0] else 0, tokens.shape[1]
            x = self.embed(tokens)
            cos, sin = cast(table[:, seen : seen + length], name_of(x)).unbind(0)
            mask = cast(lib.triu(lib.full([length, seen + length], -1e4), seen + 1), name_of(x))
            for layer, cache in zip(self.blocks, caches):
                x = layer(x, cos, sin, mask, cache)
            return rms_norm(x) @ self.embed.weight.T

        shapes = {"q": (width, width), "k": (width, shared * size), "v": (width, shared * size), "out": (width, width)}
        shapes |= {"gate": (width, hidden), "up": (width, hidden), "down": (hidden, width)}
        blocks = [self._joined(block, **{name: plain(*shape) for name, shape in shapes.items()}) for _ in range(depth)]
        listed = (self.nn.ModuleList if self.is_torch else self.nn.LayerList)(blocks)
        return self._joined(forward, embed=self.embedding(49152 if depth == 30 else 8192, width), blocks=listed)

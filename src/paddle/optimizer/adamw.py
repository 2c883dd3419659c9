"""Paddle's module for `AdamW`, from which packages import it."""

from paddle.optimizer.adam import AdamW as AdamW

"""The older home of `paddle.utils.unique_name`."""

from paddle.utils.unique_name import UniqueNameGenerator, generate, generate_with_ignorable_key, guard, switch

__all__ = ["UniqueNameGenerator", "generate", "generate_with_ignorable_key", "guard", "switch"]

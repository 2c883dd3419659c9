"""Odds and ends that packages built on Paddle use."""

from paddle._lazy import lazy_attributes

__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle.utils.deprecation": "deprecated",
        "paddle.utils.install_check": "require_version run_check",
        "paddle.utils.layers_utils": """
            assert_same_structure convert_to_list flatten is_sequence map_structure pack_sequence_as to_sequence
        """,
        "paddle.utils.lazy_import": "try_import",
    },
)

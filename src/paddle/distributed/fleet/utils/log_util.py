"""The logger that trainers share with `fleet`."""

import logging

logger = logging.getLogger("paddle.distributed.fleet")
set_log_level = logger.setLevel

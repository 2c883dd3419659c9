"""Limits on foreign code inside a forked child."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

OUTSIDE_EVENTS = frozenset(
    "socket.bind socket.connect socket.getaddrinfo socket.gethostbyname socket.sendto "
    "os.fork os.posix_spawn os.system subprocess.Popen".split()
)


# Neither derives from Exception, so that retry loops and assertRaises let them through.
class Timeout(BaseException):
    pass


class Refused(BaseException):
    pass


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    def interrupt(_number: int, _frame: object) -> None:
        raise Timeout(f"still running after {seconds:g} s")

    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def refuse_network_and_processes() -> None:
    """For the reference only: what needs either fails at once."""

    def audit(event: str, _args: object) -> None:
        if event in OUTSIDE_EVENTS:
            raise Refused(event)

    sys.addaudithook(audit)

"""Numba, as every kernel uses it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Return a decorator that compiles on first use, with these options of ``numba.njit``.

    The function runs without the GIL, and its machine code is kept beside the source or in the user's cache.
    """

    def decorate(function: Function) -> Function:
        jitted: Any = njit(nogil=True, **options)(function)
        with suppress(RuntimeError, AttributeError):  # Nowhere can be written to, or the JIT is off.
            jitted.enable_caching()
        return jitted

    return decorate

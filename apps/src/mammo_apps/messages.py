"""How the libraries' errors, warnings and progress reach the user of a command."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any

import click

_LIBRARIES = ("mammo_io", "mammo_features", "mammo_register", "mammo_risk")


def _leaves(command: click.Command) -> Iterator[click.Command]:
    """Yield the commands that do the work, from any depth of groups."""
    if not isinstance(command, click.Group):
        yield command
        return
    for member in command.commands.values():
        yield from _leaves(member)


def _option_named(name: str, commands: list[click.Command]) -> click.Option:
    """Return the first of the commands' options that sets a Python argument, or else a likely one."""
    for command in commands:
        for parameter in command.params:
            if isinstance(parameter, click.Option) and parameter.name == name:
                return parameter
    return click.Option([f"--{name.replace('_', '-')}"])


def as_flag(commands: list[click.Command], name: str, value: object) -> str:
    """Return what to type for a Python argument, and for its value unless that is ``None``.

    The flag is that of the first of ``commands`` to have one for ``name``. A mapping repeats it for each
    item.
    """
    option = _option_named(name, commands)
    flag = option.opts[0]
    if value is None or value is True:
        return flag
    if value is False:
        return option.secondary_opts[0] if option.secondary_opts else f"no {flag}"
    if isinstance(value, Mapping):
        return " ".join(f"{flag} {key}={item}" for key, item in value.items())
    return f"{flag} {value}"


class _Echo(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        """Print a warning or worse to standard error, and any other message to standard output."""
        if record.levelno >= logging.WARNING:
            click.echo(f"Warning: {record.getMessage()}", err=True)
        else:
            click.echo(record.getMessage())


@contextmanager
def _logs_echoed() -> Iterator[None]:
    """Within this block, print the libraries' logs from INFO up. Afterwards their levels are unset."""
    handler = _Echo()
    loggers = [logging.getLogger(name) for name in _LIBRARIES]
    for logger in loggers:
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
    try:
        yield
    finally:
        for logger in loggers:
            logger.setLevel(logging.NOTSET)
            logger.removeHandler(handler)


def _speaking(callback: Callable[..., Any], commands: list[click.Command]) -> Callable[..., Any]:
    """Wrap a command's function to print logs, and to raise `InputError` and `OSError` as click's errors.

    Messages name flags instead of Python arguments. Flags are looked for in ``commands``, in order.
    """

    @wraps(callback)
    def run(**options: Any) -> Any:
        # Imported only now, so that --help is quick.
        from mammo_io import InputError, arguments_spelled
        from mammo_io.parallel import ignore_decoder_warnings

        ignore_decoder_warnings()  # What matters ends up in excluded.csv.
        try:
            with _logs_echoed(), arguments_spelled(partial(as_flag, commands)):
                return callback(**options)
        except BrokenPipeError:  # Click ends quietly on this.
            raise
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error

    return run


def speak_for_libraries(root: click.Group) -> None:
    """Make every command show logs, and a user's mistake as one message that names flags."""
    commands = list(_leaves(root))
    for command in commands:
        assert command.callback is not None
        # A message may advise on another command, as training does on indexing.
        command.callback = _speaking(command.callback, [command, *commands])

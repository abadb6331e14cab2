"""Running `mammo` in the tests' own process."""

import shlex

from click.testing import CliRunner

from mammo_apps.cli import main


def mammo(command, status=0):
    result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output

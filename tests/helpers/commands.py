"""Run the command line inside the test's process."""

from typer.testing import CliRunner

from fewvote.cli import app


def run(command, exit_code=0, charset="utf-8"):
    """The command is a line as typed, or a list of its words. A bug raises, with its own traceback."""
    result = CliRunner(charset).invoke(app, command, catch_exceptions=False)
    assert result.exit_code == exit_code, f"{command}\n{result.output}"
    return result

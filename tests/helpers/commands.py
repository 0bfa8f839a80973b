"""Run the command line inside the test's process."""

import shlex

from typer.testing import CliRunner

from fewvote.cli import app


def run(command, exit_code=0, charset="utf-8"):
    """The command is a line as typed, or a list of its words. A bug raises, with its own traceback."""
    result = CliRunner(charset).invoke(app, command, catch_exceptions=False)
    assert result.exit_code == exit_code, f"{command}\n{result.output}"
    return result


def offered(command):
    """The commands that a question prints, each as the words after `fewvote`."""
    lines = run(command, exit_code=2).stderr.splitlines()
    commands = [shlex.split(line)[1:] for line in lines if line.startswith("  fewvote ")]
    assert commands, lines
    return commands


def reading(result):
    """The options that a command printed for its reading."""
    (line,) = [line for line in result.stderr.splitlines() if line.startswith("Read as: ")]
    return shlex.split(line.removeprefix("Read as: "))

"""The command line. Commands import what they need when they run, so that `--help` is quick."""

from typing import Annotated

from fewvote.runtime.extras import needing_full_install

with needing_full_install():
    import typer

    from fewvote.cli import blend, export, predict, shrink, study
    from fewvote.cli.console import Command, reporting_errors
    from fewvote.cli.stopping import stopping_promptly

app = typer.Typer(
    help="Make a classifier or regressor small, and combine many of them well.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command(cls=Command)(reporting_errors(shrink.shrink))
app.command(cls=blend.BlendCommand)(reporting_errors(blend.blend))
for command in (study.study, predict.predict, export.export):
    app.command(cls=Command)(reporting_errors(command))


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"fewvote {version('fewvote')}")
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    with stopping_promptly():
        app()

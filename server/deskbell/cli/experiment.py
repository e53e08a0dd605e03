import gc
import logging
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from deskbell.cli import terminal
from deskbell.errors import DeskbellError
from deskbell.logs import configure_logging

if TYPE_CHECKING:
    from deskbell.experiments.runner import Runner
    from deskbell.experiments.summary import ExperimentSummary

LINES_SHOWN = 10


@click.command()
@click.argument("file", type=click.Path(path_type=Path), default="experiment.json")
@click.option("--dry-run", is_flag=True, help="Show the prompts and count the requests. Send nothing.")
@click.option("--resume", is_flag=True, help="Go on where it stopped, keeping the answers it paid for.")
@click.pass_context
def experiment(context: click.Context, file: Path, dry_run: bool, resume: bool) -> None:
    """Try a prompt or a theme on cases and variants.

    FILE is experiment.json by default. Exits with 1 if it cannot run or a call fails, and with 3 if a check fails.
    """
    from deskbell.experiments.models import Models
    from deskbell.experiments.plan import load_plan
    from deskbell.experiments.reports import write_reports
    from deskbell.experiments.runner import Runner, preview
    from deskbell.experiments.summary import ExperimentSummary
    from deskbell.site import site_directory

    configure_logging(logging.WARNING)
    plan = load_plan(file)
    with ExitStack() as cleanup:
        models = Models(plan, site_directory(context.obj), cleanup, terminal.note)
        if dry_run:
            click.echo(terminal.printable("\n".join(preview(plan, models.instructions))))
            return
        try:
            runner = Runner(plan, models, resume, cleanup)
            # Otherwise each full garbage collection would walk the price list, and stall every request.
            gc.freeze()
            _run_with_progress(runner)
            summary = ExperimentSummary(plan, runner.folder, runner.stop_signal.reason, models.instructions)
            write_reports(summary, {name: model.endpoint.model for name, model in runner.variants.items()})
        except OSError as error:
            place = error.filename or "the results"
            raise DeskbellError(f'Cannot write {place}: {error.strerror}. Fix that, or set "output_dir".') from None
    _show(summary)
    if summary.stop_reason and summary.exit_code == 1:
        reason = terminal.printable(summary.folder.without_keys(summary.stop_reason))
        raise DeskbellError(f"{reason}\nUnless you change prompts, cases or models, --resume goes on from here.")
    context.exit(summary.exit_code)


def _run_with_progress(runner: "Runner") -> None:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=runner.plan.size, completed=len(runner.done))
        runner.run(lambda: bar.update(task, advance=1, description=f"${runner.folder.spent_usd:.4f}"), terminal.note)


def _show(summary: "ExperimentSummary") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from deskbell.experiments.reports import REPORT, dollars

    table = Table("Variant", "Passed", "95 % interval", "Errors", "Median", "Cost", box=box.SIMPLE_HEAD)
    for name, tally in summary.variants.items():
        figures = ["{:.0%} to {:.0%}".format(*tally.interval), str(tally.statuses["error"])]
        figures += [f"{tally.latency(0.5):,.0f} ms", dollars(tally.cost_usd)]
        table.add_row(terminal.printable(name), tally.score, *figures, style="green" if tally.rate == 1 else "red")
    Console(markup=False, emoji=False).print(table)
    problems = Counter(
        f"{result.case}, {result.variant}: {problem}"
        for result in summary.all.results
        for problem in result.problems
        if problem not in summary.stop_reason
    )
    _list([f"✗ {problem} ({count} runs)" if count > 1 else f"✗ {problem}" for problem, count in problems.items()])
    moved = [change for change in summary.changes if change.before and change.now]
    _list([f"Now {it.kind}: {it.case}, {it.variant} ({it.before} → {it.now})" for it in moved])
    not_run = f"{summary.not_run} of {summary.plan.size} did not run. " if summary.not_run else ""
    click.echo(f"{not_run}Spent {dollars(summary.folder.spent_usd)}. Report: {summary.folder.path / REPORT}")


def _list(lines: list[str]) -> None:
    for line in lines[:LINES_SHOWN]:
        click.echo(terminal.printable(line))
    if len(lines) > LINES_SHOWN:
        click.echo(f"… and {len(lines) - LINES_SHOWN} more.")


"""`deskbell experiment`: runs an experiment file, and prints a summary of the results."""

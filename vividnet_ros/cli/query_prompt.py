"""The interactive prompt of `vividnet query`."""

import readline
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click

from vividnet_ros.errors import VividNetError

# How many queries the history file keeps. It is rewritten after each query, so it should stay small.
_HISTORY_LENGTH = 1000
# What "help" prints.
_HELP = """\
  REPLAY circle FROM perceived WHERE speed > 100 ORDER BY time DESC LIMIT 5
  REPLAY LAST circle
  PREDICT FOR 2s UNTIL distance(#3, #4) <= 0
  FABRICATE FROM latest ADD square(x=100, y=100) AS crate
  TIMELINES
"more" lists the next page, and the arrow keys recall earlier queries. "quit" or Ctrl-D leaves."""


def run_prompt(run: Callable[[str, str], str], history: Path) -> None:
    """Reads and runs queries until the user quits, and keeps them in the `history` file.

    `run` takes a query and a page token, and returns the next page's token, which is empty after the last page.
    """
    readline.set_history_length(_HISTORY_LENGTH)
    # A state folder that is read-only or full can be queried without a history.
    with suppress(OSError):
        history.parent.mkdir(parents=True, exist_ok=True)
        readline.read_history_file(history)
    click.echo('Type a query, "help" or "quit".', err=True)
    last, page = "", ""
    while True:
        try:
            word = (text := input("vividnet> ")).strip().lower()
            with suppress(OSError):
                readline.write_history_file(history)
            if word in ("quit", "exit"):
                return
            if word == "help":
                click.echo(_HELP, err=True)
            elif word == "more" and not page:
                click.echo("no more rows follow", err=True)
            elif word == "more":
                page = run(last, page)
            elif word:
                last, page = text, run(text, "")
        except VividNetError as error:
            click.echo(error, err=True)
        except KeyboardInterrupt:
            click.echo(err=True)
        except EOFError:
            click.echo(err=True)
            return

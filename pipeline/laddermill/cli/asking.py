"""The questions of `init` in a terminal."""

import re
import sys

import click

from laddermill.cli.output import say


def ask(question: str, answers: list[str]) -> list[str] | None:
    """The answers that the user picks by number, or None if there is no terminal or none is true."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return None
    say(question, bold=True)
    for number, answer in enumerate([*answers, "None of these: stop."], 1):
        say(f"  {number}. {answer}")
    allowed = click.IntRange(1, len(answers) + 1)

    def numbers(text: str) -> list[int]:
        return [allowed(word) for word in re.findall(r"[^\s,]+", text) or [text]]

    chosen = click.prompt("Number, or numbers", default="1", value_proc=numbers)
    return None if max(chosen) > len(answers) else [answers[number - 1] for number in chosen]

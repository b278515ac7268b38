"""`laddermill systems`."""

from laddermill.cli import options
from laddermill.cli.console import say


@options.command
@options.output
def systems(form: str, to: options.To) -> None:
    """List the rating systems, with their settings and defaults."""
    import json

    import pyarrow as pa

    from laddermill.cli.output import deliver
    from laddermill.rating.rules import defaults_of
    from laddermill.rating.systems import SYSTEMS

    rows = [
        {"system": name, "setting": key, "default": json.dumps(value)}
        for name in SYSTEMS
        for key, value in defaults_of(name).items()
    ]
    if not deliver([pa.Table.from_pylist(rows)], form, to):
        for name, system in SYSTEMS.items():
            say(f"{name}: {system.summary}", bold=True)
            say("".join(f"  {row['setting']} = {row['default']}\n" for row in rows if row["system"] == name))

"""What the user asks of a command that reads logs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from laddermill.io.tables import Destination
from laddermill.model.calendar import Day
from laddermill.model.settings import Config
from laddermill.parse.feed import Logs


@dataclass(frozen=True)
class Request:
    logs: Logs
    config: Config = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    as_of: Day | None = None
    force: bool = False
    reread: bool = False
    dry_run: bool = False
    # The kinds of stop that are answered.
    accept: frozenset[str] = frozenset()
    # Where the command's table will be written. The job guards it, and the caller writes it.
    to: Destination | None = None
    # Whether the override of `log.query` comes from `--query`.
    has_query: bool = False
    # Whether other systems will be tried in place of the settings' own.
    compares_systems: bool = False

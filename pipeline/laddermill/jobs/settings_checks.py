"""Changes of settings that stored matches cannot follow, since they were read under the old ones."""

import msgspec

from laddermill.errors import UsageError, warn
from laddermill.model.settings import Given, Log, Settings, flattened
from laddermill.store.blobs import checksum
from laddermill.store.catalog import Version
from laddermill.text import listed, quoted

# These keys of [log] do not change what match a row is.
_NOT_OF_READING = ("mode", "on_bad_rows", "ignore_case", "sheet", "query")


def reading_of(settings: Settings) -> str:
    """A digest of how logs are read. It leaves out defaults, so that a new setting does not change it."""
    given = {key: value for key, value in settings.log._asdict().items() if value != getattr(Log(), key)}
    return checksum(msgspec.json.encode(given, order="sorted"))[:16]


def check_readable_as_before(before: Settings, settings: Settings, version: Version) -> None:
    if settings.timezone != before.timezone:
        raise UsageError(
            f"The ladder's timezone is {quoted(before.timezone)}, and its matches were read in it. To change "
            f"it to {quoted(settings.timezone)}, rebuild from the logs with laddermill run."
        )
    old, new = (each.log.columns.get("match_id", "") for each in (before, settings))
    parts = {1 if isinstance(headers, str) else max(len(headers), 1) for headers in (old, new)}
    if len(parts) > 1 and any(s.extent.without_id < s.extent.count for s in version.segments):
        raise UsageError(
            "The ladder's ids were made of other headers than log.columns.match_id now names, so its matches "
            "would all come again under new ids. Build it from all its logs with laddermill run, and these "
            "settings."
        )


def warn_of_new_reading(before: Given, given: Given, has_logs: bool) -> None:
    """A key that is added along with a log is for that log. Any other change may be meant for stored
    matches.
    """
    old, new = (dict(flattened(each.get("log", {}))) for each in (before, given))
    keys = old.keys() if has_logs else old.keys() | new.keys()
    changed = sorted(key for key in keys if key not in _NOT_OF_READING and old.get(key) != new.get(key))
    if changed and not (has_logs and new.get("mode") == "mirror"):
        warn(
            f"The change of {listed(f'log.{key}' for key in changed)} is for later logs: stored matches keep "
            "their reading. To read them anew, rebuild from all the logs with laddermill run."
        )

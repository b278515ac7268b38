"""What can go wrong, and the exit status that the command gives for it."""

import warnings


class LaddermillError(Exception):
    """The base of every error that is the input's fault and not a bug. Its text says what to do."""

    exit_status = 1


class DataError(LaddermillError):
    """A log or a side file cannot be used as it is."""


class EncodingError(DataError):
    """A file's bytes are not text in `log.encoding`."""


class SeveralArrays(DataError):
    """A JSON document has several arrays, and `log.records` has to name one of them."""


class NoNumberError(DataError):
    """A rating became NaN or infinity."""


class DateOrderError(DataError):
    """No date of a log says whether the day or the month comes first."""


class StopError(DataError):
    """The gate has stopped a command, and `--accept` would let it through."""


class CheckError(StopError):
    """Only checks of `[checks]` failed."""

    exit_status = 4


class StoreError(LaddermillError):
    """A ladder is damaged, of a newer format, or could not be written."""


class UsageError(LaddermillError):
    """An argument or a setting is wrong."""

    exit_status = 2


class BusyError(LaddermillError):
    """Another process is writing the ladder."""

    exit_status = 3


class LaddermillWarning(UserWarning):
    """Something that changes no table, or a report of what the user asked for, such as skipped rows."""


def warn(message: str) -> None:
    warnings.warn(message, LaddermillWarning, stacklevel=2)

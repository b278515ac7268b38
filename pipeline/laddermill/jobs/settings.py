"""A job's settings: the ladder's two layers, after the command's own file and overrides."""

import os

from laddermill.jobs.request import Request
from laddermill.ledger.files import place_now
from laddermill.model.forgotten import Forgotten
from laddermill.model.layers import Layers, Overrides
from laddermill.model.settings import FILE_KEYS, Given, overlay, side_paths
from laddermill.store.catalog import Version


def next_layers(
    held: Layers, file: Given | None, said: Overrides, request: Request, forgotten: Forgotten
) -> Layers:
    """`file` and `said` are the command's own settings. A `file` of None keeps the first layer."""
    if file is not None:
        # An older ladder's first layer has the paths as they lead there from the working folder.
        same = [key for key, path in side_paths(file, request.config).items() if held.file.get(key) == path]
        held = Layers(held.file | {key: file[key] for key in same}, held.overrides)
    layers = held.after(file, said)
    overrides = forgotten.in_overrides(layers.overrides)
    if request.has_query and "query" in layers.file.get("log", {}):
        # A backfill's --query must not outlast it, and take the place of the nightly job's own.
        query = overrides.pop("log.query")
        return Layers(overlay(layers.file, {"log": {"query": query}}), overrides)
    return Layers(layers.file, overrides)


def merged_settings(layers: Layers, request: Request, is_run: bool, held: Version | None, home: str) -> Given:
    """With each side file's path as it leads there from the working folder."""
    given = layers.merged()
    of_file = side_paths(layers.file, request.config)
    for key in FILE_KEYS:
        if not given.get(key) or key in request.overrides:
            continue
        if held and not is_run and request.config is None:
            given[key] = held.settings.get(key, given[key])
        elif key not in layers.overrides:
            given[key] = of_file.get(key, given[key])
        elif held and key in held.side_places:
            # An earlier command named it, perhaps from another folder.
            place = place_now(held.side_places[key], held, home)
            if os.path.abspath(given[key]) != place:  # noqa: PTH100
                given[key] = place
    return given

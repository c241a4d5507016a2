"""Going back: to an earlier version, or to before some labels were learned."""

from dataclasses import replace

from edge_runtime.config.errors import InputError
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.versions import Version, Versions


def roll_back(kept: Versions, number: int | None = None) -> tuple[int, int]:
    """Serve version `number`, by default the one before. Returns it and the copy's number."""
    versions = list(kept.newest_first())
    if not versions:
        raise InputError("this model has no version yet, so there is nothing to go back to.")
    current = versions[0]
    if number is None:
        before = current.restores or current.number
        choices = [each for each in versions if (each.restores or each.number) < before]
        problem = f"there is no version before {before}."
    else:
        choices = [each for each in versions if each.number == number]
        problem = f"version {number} is not kept."
    if not choices:
        raise InputError(f"{problem} Kept: {', '.join(str(each.number) for each in versions)}.")
    # The cursor stays, or the learner would at once learn again what was just undone.
    return choices[0].number, _restore(kept, choices[0], current.cursor)


def withdraw(folder: ModelFolder, start: float, end: float) -> tuple[int, int | None]:
    """Withdraw the labels of the frames in a time range, and restore a model that never saw them.

    Returns their count, and the restored version (0 for none at all; None if none was needed).
    The learner then learns the good labels since that version again.
    """
    with folder.sound_labels() as labels:
        count = labels.withdraw(start, end, folder.versions.last_number())
        versions = list(folder.versions.newest_first())
        if not versions:
            return count, None

        def is_clean(version: Version) -> bool:
            first = labels.first_withdrawn_since(version.restores or version.number)
            return first is None or version.cursor < first

        clean = next(filter(is_clean, versions), Version(spec=versions[0].spec))
    if count or clean is not versions[0]:
        # Even a clean model gets a new number: that makes the learner drop what it has in memory.
        _restore(folder.versions, clean, clean.cursor)
    return count, None if clean is versions[0] else clean.number


def _restore(kept: Versions, version: Version, cursor: int) -> int:
    source = version.restores or version.number or None
    copy = replace(version, cursor=cursor, origin="rollback", restores=source)
    return kept.add(copy).number

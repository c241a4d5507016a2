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


def withdraw(folder: ModelFolder, start: float, end: float, place: str | None = None) -> int:
    """Withdraw the labels of the frames in a time range, and count them. `unlearn` comes next."""
    with folder.sound_labels() as labels, labels.transaction():
        return labels.withdraw(start, end, place, folder.versions.last_number())


def unlearn(folder: ModelFolder) -> int | None:
    """Restore a version that never saw a withdrawn label. The learner goes on from there.

    Returns its number: 0 for none at all, and None if the newest is such a version.
    """
    versions = folder.versions.newest_first()
    if (newest := next(versions, None)) is None:
        return None
    with folder.labels() as labels:

        def is_clean(version: Version) -> bool:
            # The learner may have been writing the next version just as a label was withdrawn.
            number = version.restores or version.number - (version.origin == "learned")
            first = labels.first_withdrawn_since(number)
            return first is None or version.cursor < first

        if is_clean(newest):
            return None
        clean = next(filter(is_clean, versions), Version(spec=newest.spec))
    _restore(folder.versions, clean, clean.cursor)
    return clean.number


def _restore(kept: Versions, version: Version, cursor: int) -> int:
    source = version.restores or version.number or None
    copy = replace(version, cursor=cursor, origin="rollback", restores=source, shared_as=None)
    return kept.add(copy).number

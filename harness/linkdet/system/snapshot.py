"""Watching a folder: what a link wrote, and how to put back what was there before it."""

import os
import shutil
import stat

# relative path: mode, size, modification time. A folder's own size and time do not count.
Listing = dict[str, tuple[int, int, int]]


def scan(root: str, inside: str = "") -> Listing:
    listing: Listing = {}
    try:
        entries = list(os.scandir(os.path.join(root, inside)))
    except FileNotFoundError:
        return listing
    for entry in entries:
        try:
            found = entry.stat(follow_symlinks=False)
        except FileNotFoundError:  # a driver's temporary file
            continue
        name = inside + entry.name
        if stat.S_ISDIR(found.st_mode):
            listing[name] = (stat.S_IFDIR, 0, 0)
            listing.update(scan(root, name + "/"))
        else:
            listing[name] = (found.st_mode, found.st_size, found.st_mtime_ns)
    return listing


def changed(before: Listing, after: Listing) -> list[str]:
    """What is new or different in `after`, each folder before its content."""
    return [name for name, stamp in after.items() if before.get(name) != stamp]


def written(before: Listing, after: Listing) -> list[str]:
    return sorted(name for name in changed(before, after) if after[name][0] != stat.S_IFDIR)


def copy(names: list[str], listing: Listing, source: str, target: str) -> None:
    """Copy folders, files and symbolic links with their times; leave out anything else."""
    for name in names:
        mode, path = listing[name][0], os.path.join(target, name)
        os.makedirs(path if stat.S_ISDIR(mode) else os.path.dirname(path), exist_ok=True)
        if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            if os.path.lexists(path):
                os.unlink(path)
            try:
                shutil.copy2(os.path.join(source, name), path, follow_symlinks=False)
            except FileNotFoundError:  # a driver's temporary file
                continue

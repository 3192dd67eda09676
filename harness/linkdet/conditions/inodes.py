"""What another file system would choose: inode numbers, and the order of a folder's entries."""

from linkdet.conditions.base import Requests


class Inodes(Requests):
    name = "inodes"
    requests = (("inodes", "other inode numbers"), ("entries", "folders listed backwards"))

"""The name of the machine, and the numbers of the user and the group."""

from linkdet.conditions.base import Requests


class Host(Requests):
    name = "host"
    requests = (("host_name", "another host name"), ("user_id", "another user id"))

"""The classes of the first release's `linkdet.check`, on top of today's observations."""

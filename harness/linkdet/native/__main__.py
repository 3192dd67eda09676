"""Builds the helpers into the package, so that the image needs no writable cache."""

from linkdet.native.building import SOURCES, build, build_name
from linkdet.system.cache import store

store(SOURCES / build_name(), build)

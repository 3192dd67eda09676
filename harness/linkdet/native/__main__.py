"""Builds the helpers into the package, so that the image needs no writable cache."""

from linkdet.native import SOURCES, build, build_name

build(SOURCES / build_name())

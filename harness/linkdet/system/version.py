"""The version of linkdet."""

VERSION = "1.0.0"

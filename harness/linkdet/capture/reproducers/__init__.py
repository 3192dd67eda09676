"""Opening the archives in which lld, mold and wild save a link."""

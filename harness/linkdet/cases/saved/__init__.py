"""Making cases of links that happened elsewhere: in a build, in a test or in a reproducer."""

"""One reader for each format of binary file. Every file is untrusted: damage raises `Malformed`."""

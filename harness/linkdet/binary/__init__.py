"""One reader for each binary format. Every file is untrusted: damage raises `Malformed`."""

"""What may change between two links, and must not change a byte. One module per condition."""

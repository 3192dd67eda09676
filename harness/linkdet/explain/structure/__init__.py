"""What a format module makes of one file: parts, tables and symbols."""

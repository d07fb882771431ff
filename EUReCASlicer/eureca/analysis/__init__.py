"""What a scan covers, and how a volume compares with a reference."""

"""Files in and out. Each format's quirks end at its reader."""

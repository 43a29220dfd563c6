"""The groups of cases behind scripts/benchmark."""

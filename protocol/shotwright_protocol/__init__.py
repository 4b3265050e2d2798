"""The wire between Shotwright's clients and its server; docs/protocol.md is the specification."""

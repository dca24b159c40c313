"""The terminal view of `streamkws listen`."""

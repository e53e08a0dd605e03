"""Keeping a site running: faults, metrics, backups."""

"""The full-wave solver of a scan, and the hybrid one."""

"""The pleura, and the A-lines that echo it."""

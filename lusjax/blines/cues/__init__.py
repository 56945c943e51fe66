"""The signs of a B-line in the lung below the pleura."""

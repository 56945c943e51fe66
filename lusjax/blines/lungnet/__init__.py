"""The network that says whether a clip shows aerated lung under a pleura, and its training."""

"""CPSNet's task, and the frames that it trains on."""

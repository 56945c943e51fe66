"""From a screen to its scan: which pixels are ultrasound, their sector, and the grid of beams."""

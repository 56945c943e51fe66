"""What the default detector is compared with: other restorations, and the paper's identification."""

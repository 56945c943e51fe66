"""The tasks of the chest wall network and of LUNA, and their examples."""

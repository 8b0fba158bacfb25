"""Keeping a long run going: slow and hung ranks, silent corruption, loss spikes and lost disks (section 3.3.4)."""

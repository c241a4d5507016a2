"""The paper's HapNet and HapNetPU, and their trainer."""

"""The kernel prox, low-rank representation, and label denoising."""

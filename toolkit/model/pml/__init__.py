"""The problems of partial multi-label learning, and their duality gaps."""

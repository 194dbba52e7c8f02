"""Rules that prove edges fused or active. docs/screening.md has the proofs."""

"""The digits, with several true labels a row and two false ones."""

import numpy as np
from sklearn.datasets import load_digits

from proxcert.pml import add_false_candidates

X, DIGIT = load_digits(return_X_y=True)
TRUTH = np.column_stack([DIGIT % 2 == 0, DIGIT > 6, *(DIGIT // 2 == k for k in range(5))]).astype(
    int
)
CANDIDATES = add_false_candidates(TRUTH, 2)

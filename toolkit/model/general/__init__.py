"""Any least-squares loss plus a sum of norms."""

"""Sum-of-norms problems, solved with a certificate."""

import lazy_loader

# CVXPY and scikit-learn take a second each to import; __init__.pyi lists the public names.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

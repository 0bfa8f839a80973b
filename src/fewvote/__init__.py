"""Keep the few members of a classifier ensemble that matter, and combine them well."""

import lazy_loader

# Names load on first use, so that the command line starts without scikit-learn or Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

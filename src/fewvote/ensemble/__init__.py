"""Fitted ensembles: their members, and the estimators that prune, select and fuse them."""

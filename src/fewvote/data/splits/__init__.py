"""Splits and folds whose scores hold on new rows."""

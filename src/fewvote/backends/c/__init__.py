"""A model as one C99 header, and what that costs on a device."""

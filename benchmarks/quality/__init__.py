"""Test loss, beside other libraries."""

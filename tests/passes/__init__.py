"""Tests of the IR and its passes."""

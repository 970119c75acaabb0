"""Everyday programs, written without regard to what the compiler supports."""

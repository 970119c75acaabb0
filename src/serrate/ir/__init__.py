"""The intermediate representation: numbers, buffers and loops."""

"""Files and other libraries. Each module imports its library on first use."""

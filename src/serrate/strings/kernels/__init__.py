"""Row functions over bytes, which Serrate compiles. Their globals are constants to the compiler."""

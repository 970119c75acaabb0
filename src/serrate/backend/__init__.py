"""From optimised IR to machine code: schedules, LLVM emission and the math library."""

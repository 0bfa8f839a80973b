"""All vector intrinsics: the only code that is written in LLVM's instructions."""

// setup.py compiles this and looks for the names in the object. On macOS it may find both.
#ifdef __x86_64__
char compiled_for[] = "compiled for __x86_64__";
#elif defined(__aarch64__)
char compiled_for[] = "compiled for __aarch64__";
#endif

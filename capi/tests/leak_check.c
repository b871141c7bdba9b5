// Linked into the test programs, so that AddressSanitizer reports only the leaks that are ours.

// Once a driver is unloaded, whatever its globals pointed to looks like a leak.
int dlclose(void *library) {
  (void)library;
  return 0;
}

const char *__lsan_default_suppressions(void) { return "leak:libVkLayer_khronos_validation"; }

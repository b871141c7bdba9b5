// Once a driver is unloaded, whatever its globals pointed to looks like a leak.
int dlclose(void *library) {
  (void)library;
  return 0;
}

/* An OpenCL library that only lists devices, each on a platform of its own and with no compiler.
   DEVICE_<number>_<property in hex> in the environment is a text, or a number after '#'. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int info(uintptr_t handle, uint32_t property, size_t room, void *value, size_t *size) {
  char name[64];
  snprintf(name, sizeof name, "DEVICE_%d_%X", (int)handle - 1, property);
  const char *text = getenv(name);
  if (!text) return -30;
  uint64_t number = strtoull(text + 1, NULL, 10);
  size_t bytes = *text == '#' ? sizeof number : strlen(text) + 1;
  if (size) *size = bytes;
  if (value) memcpy(value, *text == '#' ? (const void *)&number : text, bytes);
  return 0;
}

static int platforms(uint32_t room, uintptr_t *handles, uint32_t *count) {
  *count = atoi(getenv("DEVICES"));
  for (uint32_t i = 0; i < *count && i < room; i++) handles[i] = i + 1;
  return 0;
}

static int devices(uintptr_t platform, uint64_t type, uint32_t room, uintptr_t *handles,
                   uint32_t *count) {
  *handles = platform;
  *count = 1;
  return 0;
}

void *loadOpenCLPointer(const char *name) {
  if (!strcmp(name, "clGetPlatformIDs")) return platforms;
  if (!strcmp(name, "clGetDeviceIDs")) return devices;
  if (!strcmp(name, "clGetPlatformInfo") || !strcmp(name, "clGetDeviceInfo")) return info;
  return abort;
}

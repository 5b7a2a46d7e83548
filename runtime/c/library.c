/* Finds the OpenCL library. It is never closed, since drivers keep threads running in it. */

#if UINTPTR_MAX > 0xFFFFFFFFu
#define LIB "lib64"
#else
#define LIB "lib"
#endif

/* An Android app may open only bare names, and a shell may need the paths. */
static const char *const LIBRARIES[] = {
    "libOpenCL.so.1",
    "libOpenCL.so",
    "libOpenCL-pixel.so",
    "libOpenCL-car.so",
    "libGLES_mali.so",
    "libmali.so",
    "libPVROCL.so",
    "/vendor/" LIB "/libOpenCL.so",
    "/system/vendor/" LIB "/libOpenCL.so",
    "/system/" LIB "/libOpenCL.so",
    "/vendor/" LIB "/egl/libGLES_mali.so",
    "/system/vendor/" LIB "/egl/libGLES_mali.so",
    "/vendor/" LIB "/libPVROCL.so",
    "/System/Library/Frameworks/OpenCL.framework/OpenCL",
};

/* ISO C has no cast from data to a function, so the address is copied. */
static bool set_function(void *function, void *address) {
  memcpy(function, &address, sizeof address);
  return address != NULL;
}

/* Gives NULL, or the name of a function that the library lacks. */
static const char *bind_functions(struct opencl *cl, void *library) {
  /* A Pixel's library has to be switched on, and then hands out the functions itself. */
  void (*enable)(void);
  void *(*look_up)(const char *);
  if (set_function(&enable, dlsym(library, "enableOpenCL"))) enable();
  set_function(&look_up, dlsym(library, "loadOpenCLPointer"));
#define CL_BIND(result, name, ...)                                                                 \
  if (!set_function(&cl->name, look_up ? look_up("cl" #name) : dlsym(library, "cl" #name)))        \
    return "cl" #name;
  CL_FUNCTIONS(CL_BIND)
  return NULL;
}

static model_status use_library(model_instance *m, void *library, const char *name) {
  const char *missing = bind_functions(&m->cl, library);
  uint32_t platforms = 0;
  if (missing)
    return FAIL(m, MODEL_ERROR_NO_DEVICE, "%s is no OpenCL 1.2 library: it lacks %s", name,
                missing);
  if (m->cl.GetPlatformIDs(0, NULL, &platforms) != 0 || platforms == 0)
    return FAIL(m, MODEL_ERROR_NO_DEVICE, "%s finds no OpenCL driver. Install your GPU's", name);
  return MODEL_OK;
}

/* Where an Android app may not open the vendor's libraries itself, the system opens them for it. */
static void *open_as_vendor(const char *name) {
  void *(*load)(const char *, int);
  void *support = dlopen("libvndksupport.so", RTLD_NOW | RTLD_LOCAL);
  if (!support || !set_function(&load, dlsym(support, "android_load_sphal_library"))) return NULL;
  return load(name, RTLD_NOW | RTLD_LOCAL);
}

static model_status try_library(model_instance *m, const char *name) {
  void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    const char *reason = dlerror();
    m->message[0] = 0;
    append_message(m, "can't open %s: %s", name, reason ? reason : "the loader gave no reason");
    library = open_as_vendor(name);
  }
  return library ? use_library(m, library, name) : MODEL_ERROR_NO_DEVICE;
}

/* Whether the loader said only that this very file is missing, in glibc's words or Android's. */
static bool is_absent(const char *message, const char *name) {
  char gnu[LONGEST_TEXT], android[LONGEST_TEXT];
  snprintf(gnu, sizeof gnu, "%s: cannot open shared object file: No such file", name);
  snprintf(android, sizeof android, "\"%s\" not found", name);
  return strstr(message, gnu) || strstr(message, android);
}

static model_status open_library(model_instance *m, const char *wanted) {
  char reasons[sizeof m->message / 2] = "";
  if (!wanted) wanted = getenv("TFLGPU_OPENCL_LIBRARY");
  if (is_given(wanted)) return try_library(m, wanted);
  for (size_t i = 0; i < LENGTH(LIBRARIES); i++) {
    if (try_library(m, LIBRARIES[i]) == MODEL_OK) return MODEL_OK;
    if (!is_absent(m->message, LIBRARIES[i]))
      append_to(reasons, sizeof reasons, "\n%s", m->message);
  }
  return FAIL(m, MODEL_ERROR_NO_DEVICE,
              "no OpenCL library was found%s. Install your GPU's OpenCL driver, or name the "
              "library in TFLGPU_OPENCL_LIBRARY. An Android app must list it in its manifest%s",
              *reasons ? " that works" : "", reasons);
}

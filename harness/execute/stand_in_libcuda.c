// For tests: a CUDA driver whose every kernel does what tridiff's self-test expects. STAND_IN_* variables say what
// is wrong with the machine. It notes each context and launch in the file "driver.log".
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { kOutOfMemory = 2, kUnavailable = 46, kInvalidImage = 200, kEccError = 214 };

static int gpu;
static int context = -1;

static int setting(const char* name, int usual) {
  const char* value = getenv(name);
  return value != NULL ? atoi(value) : usual;
}

static void note(const char* event) {
  FILE* log = fopen("driver.log", "a");
  fprintf(log, "%s%d\n", event, gpu);
  fclose(log);
}

int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int* version) { return *version = 12020, 0; }
int cuGetErrorName(int code, const char** name) { return *name = "CUDA_ERROR", 0; }
int cuGetErrorString(int code, const char** text) { return *text = "refused", 0; }
int cuDeviceGetCount(int* count) { return *count = setting("STAND_IN_GPUS", 1), 0; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetName(char* name, int size, int device) { return snprintf(name, size, "Stand-in") < 0; }

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  switch (attribute) {
    case 20: return *value = setting("STAND_IN_EXCLUSIVE", 0) ? 3 : 0, 0;  // the compute mode
    case 33: return *value = 0x3b + device, 0;                             // the PCI bus
    case 75: return *value = setting("STAND_IN_SM", 90) / 10, 0;
    case 76: return *value = setting("STAND_IN_SM", 90) % 10, 0;
    case 97: return *value = 232448, 0;  // shared memory
    default: return *value = 0, 0;
  }
}

int cuDevicePrimaryCtxRetain(void** made, int device) {
  char lock[32];
  gpu = device;
  if (device == setting("STAND_IN_BUSY_GPU", -1)) return kUnavailable;
  snprintf(lock, sizeof lock, "gpu%d.lock", device);
  context = open(lock, O_RDONLY | O_CREAT, 0600);
  if (setting("STAND_IN_EXCLUSIVE", 0) && flock(context, LOCK_EX | LOCK_NB) != 0) return close(context), kUnavailable;
  note("context");
  return 0;
}

int cuDevicePrimaryCtxRelease_v2(int device) { return close(context), context = -1, 0; }
int cuDevicePrimaryCtxSetFlags_v2(int device, unsigned flags) { return 0; }
int cuCtxSetCurrent(void* current) { return 0; }
int cuCtxSynchronize(void) { return setting("STAND_IN_BAD_MEMORY", 0) ? kEccError : 0; }
int cuModuleLoadData(void** module, const void* image) { return setting("STAND_IN_TOO_OLD", 0) ? kInvalidImage : 0; }
int cuModuleUnload(void* module) { return 0; }
int cuModuleGetFunction(void** function, void* module, const char* name) { return 0; }
int cuFuncGetAttribute(int* value, int attribute, void* function) { return *value = attribute == 0 ? 1024 : 0, 0; }
int cuFuncSetAttribute(void* function, int attribute, int value) { return 0; }
int cuMemFree_v2(void* memory) { return free(memory), 0; }
int cuMemcpyHtoD_v2(void* to, const void* from, size_t size) { return memcpy(to, from, size), 0; }
int cuMemcpyDtoH_v2(void* to, const void* from, size_t size) { return memcpy(to, from, size), 0; }

// The file "neighbour" stands for another job that has the memory, and ends once it has been noticed.
int cuMemAlloc_v2(void** memory, size_t size) {
  if (unlink("neighbour") == 0) return kOutOfMemory;
  return posix_memalign(memory, 256, size);
}

int cuLaunchKernelEx(const void* config, void* function, void** parameters, void** extra) {
  const int32_t* in = *(int32_t**)parameters[0];
  int32_t* out = *(int32_t**)parameters[2];
  if (context < 0) abort();
  for (int program = 0; program < 2; ++program) out[program] = in[program] + *(int32_t*)parameters[1];
  note("launch");
  return 0;
}
